import { fileConnector } from "../files/connector.js";
import { jsonFormat } from "./destination.js";
import { jsonDiffFormat } from "./diffs.js";
import { readJson } from "./read.js";
import { jsonConnection } from "./settings.js";

export const json = fileConnector(jsonConnection, { source: readJson, destination: jsonFormat, diff: jsonDiffFormat });
