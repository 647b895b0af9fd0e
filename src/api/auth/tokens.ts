import { hash, timingSafeEqual } from "node:crypto";
import type { Viewer } from "../../app/index.js";
import type { ApiToken } from "../../config/index.js";

/** Gives a function that finds the viewer that one of `api.tokens` stands for. */
export function tokenHolders(tokens: readonly ApiToken[]): (token: string) => Viewer | undefined {
  // Digests have one length, and all are compared, so the time taken says nothing about any token.
  const known = tokens.map(({ token, ...holder }) => ({
    viewer: { ...holder, id: `token:${holder.name}` },
    digest: hash("sha256", token, "buffer"),
  }));
  return (token) => {
    const given = hash("sha256", token, "buffer");
    return known.filter(({ digest }) => timingSafeEqual(digest, given))[0]?.viewer;
  };
}
