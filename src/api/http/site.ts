// What requests and WebSockets have in common.
import type { IncomingMessage } from "node:http";
import type { Services } from "../context.js";
import type { GraphQLServer } from "../graphql.js";
import type { Authenticate } from "../tokens.js";
import { foreignHeader } from "./loopback.js";
import type { TakeSlot } from "./slots.js";

export interface Site {
  services: Services;
  graphql: GraphQLServer;
  authenticate: Authenticate;
  takeConnection: TakeSlot;
  takeExport: TakeSlot;
  dashboardDirectory: string;
}

/** The path stays as it was sent: a URL parser would resolve dots, and take "//x" for a host. */
export function targetOf({ url = "/" }: IncomingMessage) {
  const [path = "/", ...query] = url.split("?");
  return { path, search: new URLSearchParams(query.join("?")) };
}

/** Why a request or an upgrade is refused whatever it asks for, if it is. */
export function turnedAway({ services }: Site, { headers }: IncomingMessage): string | undefined {
  return services.config.api.tokens.length === 0 ? foreignHeader(headers) : undefined;
}
