import type { IncomingMessage, ServerResponse } from "node:http";
import type { Address } from "./address.js";

export const SESSION_COOKIE = "session";

const isSecure = ({ origin }: Address) => origin.startsWith("https:");

/** Browsers let no other host set a __Host- cookie, and no plain page a __Secure- one. The first can't have a path. */
function fullName(address: Address, name: string): string {
  const mark = address.prefix === "" ? "__Host-" : "__Secure-";
  return `${isSecure(address) ? mark : ""}rowtrail_${name}`;
}

/** Browsers send the one with the longest path first. */
export function readCookie(address: Address, { headers }: IncomingMessage, name: string): string | undefined {
  const start = `${fullName(address, name)}=`;
  const pairs = headers.cookie?.split(";").map((pair) => pair.trim());
  return pairs?.find((pair) => pair.startsWith(start))?.slice(start.length) || undefined;
}

/** Without a value it is removed. Lax, since the provider sends the browser back from another site. */
export function setCookie(address: Address, response: ServerResponse, name: string, value = "", seconds = 0): void {
  const attributes = `Path=${address.prefix || "/"}; Max-Age=${Math.ceil(seconds)}; HttpOnly; SameSite=Lax`;
  const secure = isSecure(address) ? "; Secure" : "";
  response.appendHeader("Set-Cookie", `${fullName(address, name)}=${value}; ${attributes}${secure}`);
}
