// Which web pages may use the server.
import type { IncomingMessage, ServerResponse } from "node:http";
import { publicAddress } from "./address.js";
import { foreignHeader } from "./loopback.js";
import type { Site } from "./site.js";

const PREFLIGHT_SECONDS = 600;

const isListed = ({ services }: Site, origin: string | undefined): boolean =>
  origin !== undefined && services.config.api.allowedOrigins?.includes(origin) === true;

/** Why a request or an upgrade is refused whatever it asks for, if it is. */
export function turnedAway(site: Site, { headers: { host, origin } }: IncomingMessage): string | undefined {
  return site.auth.isOpen() ? foreignHeader({ host, origin: isListed(site, origin) ? undefined : origin }) : undefined;
}

/** Browsers let any page open a WebSocket, and only say which. Other clients name no origin, or the server's. */
export function socketTurnedAway(site: Site, { headers }: IncomingMessage): string | undefined {
  const { origin, host } = headers;
  if (origin === undefined || origin === publicAddress(site).origin || isListed(site, origin)) return undefined;
  const hosts = [host, ...String(headers["x-forwarded-host"] ?? "").split(",")].map((each) =>
    each?.trim().toLowerCase(),
  );
  if (hosts.includes(/^https?:\/\/(.+)$/.exec(origin.toLowerCase())?.[1] ?? origin)) return undefined;
  return "Pages of that origin may not connect. Add it to api.allowedOrigins, or set api.publicUrl if it is this server's.";
}

/**
 * Whether one of the server's own pages sent this, so that its cookie may count. SameSite isn't enough, since it trusts
 * every other host of the domain. Browsers leave Origin out only when they read.
 */
export function isFromOwnPage(site: Site, { method, headers }: IncomingMessage): boolean {
  if (headers.origin !== undefined) return headers.origin === publicAddress(site).origin;
  const isEmbedded = /-site$/.test(String(headers["sec-fetch-site"])) && headers["sec-fetch-dest"] !== "document";
  return (method === "GET" || method === "HEAD") && headers.upgrade?.toLowerCase() !== "websocket" && !isEmbedded;
}

/** Lets a listed origin read the response, never with cookies. Gives true if that has answered a preflight. */
export function shareWithOrigin(site: Site, { method, headers }: IncomingMessage, response: ServerResponse): boolean {
  if (site.services.config.api.allowedOrigins?.length) response.appendHeader("Vary", "Origin");
  if (!headers.origin || !isListed(site, headers.origin)) return false;
  response.setHeader("Access-Control-Allow-Origin", headers.origin);
  response.setHeader("Access-Control-Expose-Headers", "Content-Disposition");
  if (method !== "OPTIONS") return false;
  response.writeHead(204, {
    "Access-Control-Allow-Methods": "GET, HEAD, POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, *",
    "Access-Control-Max-Age": PREFLIGHT_SECONDS,
  });
  response.end();
  return true;
}
