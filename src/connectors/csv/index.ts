import { fileConnector } from "../files/connector.js";
import { pickSetting } from "../files/source.js";
import { csvFormat } from "./destination.js";
import { csvDiffFormat } from "./diffs.js";
import { readCsv } from "./read.js";
import { csvConnection } from "./settings.js";

export const csv = fileConnector(csvConnection.extend({ pick: pickSetting }), {
  source: readCsv,
  destination: csvFormat,
  diff: csvDiffFormat,
});
