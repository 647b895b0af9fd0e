import { hash, timingSafeEqual } from "node:crypto";
import { RowtrailError } from "../base/index.js";
import type { ApiToken, Role } from "../config/index.js";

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

/** Without tokens, only this machine can connect, and it may do everything. */
const LOCAL: Viewer = { name: "local", role: "admin" };

/** Finds the viewer that an Authorization value stands for. */
export type Authenticate = (authorization: unknown) => Viewer | undefined;

export function authenticator(tokens: readonly ApiToken[]): Authenticate {
  if (tokens.length === 0) return () => LOCAL;
  // Digests have one length, and all are compared, so the time taken says nothing about any token.
  const known = tokens.map(({ token, ...viewer }) => ({ viewer, digest: hash("sha256", token, "buffer") }));
  return (authorization) => {
    if (typeof authorization !== "string") return undefined;
    const given = hash("sha256", authorization.trim().replace(/^Bearer +/i, ""), "buffer");
    return known.filter(({ digest }) => timingSafeEqual(digest, given))[0]?.viewer;
  };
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

/** A pipeline outside a token's scope is treated as if it didn't exist. */
export function sees({ pipelines }: Viewer, { name }: { name: string }): boolean {
  return pipelines?.includes(name) ?? true;
}
