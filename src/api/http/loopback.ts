import type { IncomingHttpHeaders } from "node:http";
import { BlockList, isIP } from "node:net";

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

/** Whether a name or address can only mean this machine. */
export function isLoopback(host: string): boolean {
  const family = isIP(host);
  return family === 0 ? host.toLowerCase() === "localhost" : LOOPBACK.check(host, family === 6 ? "ipv6" : "ipv4");
}

const HOST = /^(?:\[([^\]]+)\]|([^:]+))(?::\d+)?$/;

/**
 * Without tokens, any web page open on this machine could drive the server: directly, which shows in Origin, or
 * through a name of its own that it points here, which shows in Host. Returns why a request is refused, if it is.
 */
export function foreignHeader({ host = "", origin }: IncomingHttpHeaders): string | undefined {
  const [, address, name] = HOST.exec(host) ?? [];
  if (!isLoopback(address ?? name ?? "")) {
    return "Without api.tokens, the server answers only to localhost. Use that name, or configure tokens.";
  }
  if (origin !== undefined && origin.toLowerCase() !== `http://${host.toLowerCase()}`) {
    return "Without api.tokens, the server answers only its own pages. Configure tokens to call it from others.";
  }
  return undefined;
}
