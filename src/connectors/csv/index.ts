import { fileConnector } from "../files/connector.js";
import { eachPart } from "../files/parts.js";
import { pickSetting } from "../files/source.js";
import { csvFormat } from "./destination.js";
import { csvDiffFormat } from "./diffs.js";
import { readCsv } from "./read.js";
import { csvConnection } from "./settings.js";

export const csv = fileConnector(csvConnection.extend({ pick: pickSetting }), {
  source: (inputs, settings, options) => eachPart(inputs, (input) => readCsv(input, settings, options)),
  destination: csvFormat,
  diff: csvDiffFormat,
});
