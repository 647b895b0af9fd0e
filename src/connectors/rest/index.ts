import type { Connector } from "../types.js";
import { connectionSchema, sourceSchema } from "./settings.js";

export const rest: Connector = {
  connection: connectionSchema,
  source: sourceSchema,
  openSource: (endpoint) => ({
    read: async (options) => (await import("./read.js")).readRest(endpoint, options),
  }),
};
