import * as z from "zod";
import { fileDestination } from "../files/destination.js";
import { fileDiffDestination } from "../files/diffs.js";
import { locate, withInput } from "../files/input.js";
import type { Connector } from "../types.js";
import { csvFormat } from "./destination.js";
import { csvDiffFormat } from "./diffs.js";
import { readCsv } from "./read.js";
import { csvConnection } from "./settings.js";

const noSettings = z.strictObject({});

export const csv: Connector = {
  connection: csvConnection,
  source: noSettings,
  destination: noSettings,
  diff: noSettings,
  openSource(endpoint) {
    const settings = csvConnection.parse(endpoint.connection);
    const file = locate(endpoint, settings.path);
    return { read: (options) => withInput(file, options.signal, (input) => readCsv(input, settings, options)) };
  },
  openDestination(endpoint) {
    const settings = csvConnection.parse(endpoint.connection);
    const destination = fileDestination(locate(endpoint, settings.path), csvFormat(settings));
    return { ...destination, emptyAsNull: settings.quotedEmptyIsNull };
  },
  openDiffDestination(endpoint) {
    const settings = csvConnection.parse(endpoint.connection);
    return fileDiffDestination(locate(endpoint, settings.path), csvDiffFormat(settings));
  },
};
