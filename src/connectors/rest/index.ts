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
  sharesRows: async (first, second) => openDestination(first).identity === openDestination(second).identity,
};
