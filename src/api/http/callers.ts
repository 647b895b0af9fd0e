// From a request to who is asking.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Viewer } from "../../app/index.js";
import { RowtrailError } from "../../base/index.js";
import type { Credential, Pass } from "../auth/watch.js";
import { publicAddress } from "./address.js";
import { readCookie, SESSION_COOKIE } from "./cookies.js";
import { isFromOwnPage } from "./origins.js";
import { goneSignal } from "./respond.js";
import type { Site } from "./site.js";

/** The session's cookie, if the request has one. It throws if another site's page had the browser send it. */
export function sessionCookie(site: Site, request: IncomingMessage): string | undefined {
  const address = publicAddress(site);
  const cookie = site.auth.signOn() && readCookie(address, request, SESSION_COOKIE);
  if (!cookie || isFromOwnPage(site, request)) return cookie;
  throw new RowtrailError(
    "FORBIDDEN",
    `A session works only for pages at ${address.origin}${address.prefix}/. Go there, or send a token.`,
  );
}

function credentialOf(site: Site, request: IncomingMessage, authorization: unknown): Credential {
  if (authorization !== undefined) {
    const secret = typeof authorization === "string" ? authorization.trim().replace(/^Bearer +/i, "") : "";
    // A proxy's own password is no token of ours.
    if (!/^Basic /i.test(secret)) return { kind: "bearer", secret };
  }
  const secret = sessionCookie(site, request);
  return secret ? { kind: "cookie", secret } : { kind: "none" };
}

/** Lets a request or a WebSocket in, or throws. */
export async function admit(site: Site, request: IncomingMessage, authorization?: unknown): Promise<Pass> {
  const credential = credentialOf(site, request, authorization ?? request.headers.authorization);
  return { credential, viewer: await site.auth.identify(credential) };
}

/** Who is asking. If their access ends before the response does, it is cut, so that it can't pass for a whole one. */
export async function requireViewer(site: Site, request: IncomingMessage, response: ServerResponse): Promise<Viewer> {
  const pass = await admit(site, request);
  site.auth.watch(pass, goneSignal(response), () => response.destroy());
  return pass.viewer;
}

/** Who a pass stands for, and a way for work that has waited to ask again. */
export function callerOf({ auth, services }: Site, pass: Pass) {
  return { viewer: pass.viewer, confirm: () => auth.confirm(pass).then(() => services.config) };
}
