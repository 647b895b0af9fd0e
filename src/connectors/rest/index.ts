import { isDeepStrictEqual } from "node:util";
import type { Connector } from "../types.js";
import { openDestination } from "./destination.js";
import { connectionSchema, sourceSchema } from "./settings.js";
import { destinationSchema } from "./write-settings.js";

export const rest: Connector = {
  connection: connectionSchema,
  source: sourceSchema,
  destination: destinationSchema,
  openSource: (endpoint) => ({
    read: async (options) => (await import("./read.js")).readRest(endpoint, options),
  }),
  openDestination,
  // Under other credentials, one address may list another account's rows.
  sharesRows: async (first, second) =>
    isDeepStrictEqual(first.connection, second.connection) &&
    openDestination(first).identity === openDestination(second).identity,
};
