// What requests and WebSockets have in common.
import type { IncomingMessage } from "node:http";
import type { Auth } from "../auth/index.js";
import type { Services } from "../context.js";
import type { GraphQLServer } from "../graphql.js";
import type { TakeSlot } from "./slots.js";

export interface Site {
  services: Services;
  graphql: GraphQLServer;
  auth: Auth;
  /** Where it listens, once it does. */
  url: string;
  takeConnection: TakeSlot;
  takeExport: TakeSlot;
  dashboardDirectory: string;
}

/** The path stays as it was sent: a URL parser would resolve dots, and take "//x" for a host. */
export function targetOf({ url = "/" }: IncomingMessage) {
  const [path = "/", ...query] = url.split("?");
  return { path, search: new URLSearchParams(query.join("?")) };
}
