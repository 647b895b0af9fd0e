import { quote, RowtrailError } from "../base/index.js";
import type { ApiToken, Config, Role } from "../config/index.js";
import type { Db, Store } from "../store/index.js";

export type Permission = "READ_ROWS" | "OPERATE" | "DECIDE" | "ADMINISTER";

export const PERMISSIONS_OF: Record<Role, Permission[]> = {
  monitor: [],
  reader: ["READ_ROWS"],
  operator: ["READ_ROWS", "OPERATE"],
  approver: ["READ_ROWS", "DECIDE"],
  admin: ["READ_ROWS", "OPERATE", "DECIDE", "ADMINISTER"],
};

/** Who is asking. */
export type Viewer = Omit<ApiToken, "token">;

/** What every use case starts from. */
export interface Asker {
  viewer: Viewer;
  config: Config;
  store: Store;
  /** For looking names up. A server's has a time limit, so it isn't for what follows the work. */
  db: Db;
  /** A server registers its pipelines when it starts, so one that the store lacks has been renamed by another process. */
  registered?: boolean;
}

export function may({ role }: Viewer, permission: Permission): boolean {
  return PERMISSIONS_OF[role].includes(permission);
}

export function requirePermission(viewer: Viewer, permission: Permission): void {
  if (may(viewer, permission)) return;
  const roles = Object.entries(PERMISSIONS_OF).flatMap(([role, granted]) => (granted.includes(permission) ? role : []));
  const choices = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(roles);
  throw new RowtrailError(
    "FORBIDDEN",
    `The role ${viewer.role} may not do this. Use a token with the role ${choices}.`,
  );
}

interface Named {
  name: string;
  group?: string | null;
}

/** A pipeline outside a token's scope is treated as if it didn't exist. A group's name covers its tables. */
export function sees({ pipelines }: Viewer, { name, group }: Named): boolean {
  return pipelines?.some((each) => each === name || each === group) ?? true;
}

/** Whether the viewer may know what a table's relatives are and do. */
export function seesGroupOf(viewer: Viewer, { group }: Named): boolean {
  return !viewer.pipelines || (typeof group === "string" && viewer.pipelines.includes(group));
}

/** For what reaches all the tables of a group, also when one of them is named. */
export function requireWhole(viewer: Viewer, pipeline: Named): void {
  if (!pipeline.group || seesGroupOf(viewer, pipeline)) return;
  throw new RowtrailError(
    "FORBIDDEN",
    `This concerns all the tables of a group. Use a token whose pipelines include ${quote(pipeline.group)}.`,
  );
}
