import type { ReactNode } from "react";
import { Link } from "../shell/router.tsx";
import { Icon } from "./icon.tsx";

/** A view's heading, after a link to the view that it belongs to. */
export function Crumbs({ parent, to, children }: { parent: string; to: string; children: ReactNode }) {
  return (
    <div className="crumbs">
      <Link to={to}>{parent}</Link>
      <Icon name="right" />
      <h2>{children}</h2>
    </div>
  );
}
