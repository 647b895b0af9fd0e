import { z } from "zod";
import { locate, withInput } from "../files/input.js";
import type { Connector } from "../types.js";
import { csvConnection } from "./settings.js";

const noSettings = z.strictObject({});

export const csv: Connector = {
  connection: csvConnection,
  source: noSettings,
  destination: noSettings,
  diff: noSettings,
  openSource(endpoint) {
    const settings = csvConnection.parse(endpoint.connection);
    return {
      async read(options) {
        const { readCsv } = await import("./read.js");
        return withInput(locate(endpoint, settings.path), options.signal, (input) => readCsv(input, settings, options));
      },
    };
  },
};
