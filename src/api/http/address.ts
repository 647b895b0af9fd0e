// Where people reach the server, which a proxy may have moved.
import type { IncomingMessage } from "node:http";
import type { Site } from "./site.js";

/** A prefix that starts like one of the server's own paths can't be told from it, so the proxy must take it off. */
const OWN_PATH = /^\/(assets|auth|commands?|graphql|health|metrics|pipelines)(\/|$)/;

export interface Address {
  origin: string;
  /** Empty, or a path without a slash at its end. */
  prefix: string;
}

export function publicAddress({ services, url }: Site): Address {
  const { origin, pathname } = new URL(services.config.api.publicUrl ?? url);
  return { origin, prefix: pathname.replace(/\/{2,}/g, "/").replace(/\/$/, "") };
}

/** Some proxies take the prefix off, and others pass it on. */
export function dropPrefix(site: Site, request: IncomingMessage): void {
  const { prefix } = publicAddress(site);
  const { url = "/" } = request;
  if (prefix === "" || OWN_PATH.test(prefix) || !url.startsWith(prefix)) return;
  const rest = url.slice(prefix.length);
  if (/^([/?]|$)/.test(rest)) request.url = rest.startsWith("/") ? rest : `/${rest}`;
}
