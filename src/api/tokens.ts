import { hash, timingSafeEqual } from "node:crypto";
import type { Viewer } from "../app/index.js";
import type { ApiToken } from "../config/index.js";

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
