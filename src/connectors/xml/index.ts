import { fileRoles, noSettings } from "../files/connector.js";
import { diffsOnFirstUse } from "../files/diffs.js";
import type { Connector } from "../types.js";
import { reread } from "../untyped/written.js";
import { xmlConnection, xmlDestination, xmlSettings, xmlSource } from "./settings.js";

export const xml: Connector = {
  connection: xmlConnection,
  source: xmlSource,
  destination: xmlDestination,
  diff: noSettings,
  ...fileRoles(xmlSettings, {
    source: async (inputs, settings, options) => (await import("./read.js")).readXml(inputs, settings, options),
    destination: (settings) => ({
      encoding: settings.encoding,
      uniqueColumns: settings.unique_columns === undefined ? undefined : [settings.unique_columns].flat(),
      readsAs: (column, cell) => reread(column, cell, "."),
      load: async () => (await import("./destination.js")).xmlWriter(settings),
    }),
    diff: (settings, file) => diffsOnFirstUse(async () => (await import("./diffs.js")).xmlDiffs(settings, file)),
    table: ({ xpath }) => (xpath === "./*" ? undefined : xpath),
  }),
};
