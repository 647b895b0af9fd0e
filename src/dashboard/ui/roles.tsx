import { type ReactNode, use } from "react";
import type { Permission } from "../client/operations.generated.ts";
import { useMay, Viewing } from "../shell/viewer.ts";
import { Icon } from "./icon.tsx";

export const ROLES_WITH: Record<Permission, string> = {
  READ_ROWS: "reader, operator, approver or admin",
  OPERATE: "operator or admin",
  DECIDE: "approver or admin",
  ADMINISTER: "admin",
};

interface Props {
  permission: Permission;
  /** What is being done, as the start of a sentence: "Restoring". */
  doing: string;
  /** A pipeline or a group. By default the page's. */
  on?: string;
}

/** Stands where a control would be, for someone who may not use it. */
export function NeedsRole({ permission, doing, on }: Props) {
  const { session, pipeline } = use(Viewing);
  const place = on ?? pipeline;
  // Someone who has the role elsewhere would think that they have it.
  const isElsewhere = session?.viewer.permissions.includes(permission) && place !== undefined;
  return (
    <p className="needs-role">
      <Icon name="lock" />
      <span>
        {doing} needs the role {ROLES_WITH[permission]}
        {isElsewhere && ` on ${place}`}.
      </span>
    </p>
  );
}

/** Its children, or the role that they need. */
export function Allowed({ children, ...props }: Props & { children: ReactNode }) {
  return useMay(props.permission, props.on) ? children : <NeedsRole {...props} />;
}
