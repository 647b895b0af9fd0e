import * as z from "zod";
import { fileDestination } from "../files/destination.js";
import { fileDiffDestination } from "../files/diffs.js";
import { encodingSetting } from "../files/encoding.js";
import { locate, pathSetting, withInput } from "../files/input.js";
import type { Connector } from "../types.js";
import { jsonFormat } from "./destination.js";
import { jsonDiffFormat } from "./diffs.js";
import { readJson } from "./read.js";

const connection = z.strictObject({ path: pathSetting, encoding: encodingSetting });
const noSettings = z.strictObject({});

export const json: Connector = {
  connection,
  source: noSettings,
  destination: noSettings,
  diff: noSettings,
  openSource(endpoint) {
    const settings = connection.parse(endpoint.connection);
    const file = locate(endpoint, settings.path);
    return { read: (options) => withInput(file, options.signal, (input) => readJson(input, settings, options)) };
  },
  openDestination(endpoint) {
    const settings = connection.parse(endpoint.connection);
    return fileDestination(locate(endpoint, settings.path), jsonFormat(settings));
  },
  openDiffDestination(endpoint) {
    const { path, encoding } = connection.parse(endpoint.connection);
    return fileDiffDestination(locate(endpoint, path), jsonDiffFormat(encoding));
  },
};
