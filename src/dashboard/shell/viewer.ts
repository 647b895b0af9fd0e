import { createContext, use } from "react";
import type { Permission, Session } from "../client/operations.generated.ts";

/** Who is looking, and at which pipeline or group. */
export const Viewing = createContext<{ session?: Session; pipeline?: string }>({});

/** The pipelines and groups that the viewer sees. */
export function useListed(): Pick<Session, "pipelines" | "groups"> {
  return use(Viewing).session ?? { pipelines: [], groups: [] };
}

/** On a pipeline, which is by default the page's. */
export function useMay(permission: Permission, on?: string): boolean {
  const { session, pipeline } = use(Viewing);
  if (!session) return false;
  const isIt = ({ name }: { name: string }) => name === (on ?? pipeline);
  return (session.pipelines.find(isIt) ?? session.groups.find(isIt) ?? session.viewer).permissions.includes(permission);
}
