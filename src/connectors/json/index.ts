import { z } from "zod";
import { encodingSetting } from "../files/encoding.js";
import { locate, pathSetting, withInput } from "../files/input.js";
import type { Connector } from "../types.js";
import { namedAsLines, readJson } from "./read.js";

const connection = z.strictObject({ path: pathSetting, encoding: encodingSetting });
const noSettings = z.strictObject({});

export const json: Connector = {
  connection,
  source: noSettings,
  destination: noSettings,
  diff: noSettings,
  openSource(endpoint) {
    const { path, encoding } = connection.parse(endpoint.connection);
    const settings = { encoding, mayBeEmpty: namedAsLines(path) };
    return {
      read: (options) =>
        withInput(locate(endpoint, path), options.signal, (input) => readJson(input, settings, options)),
    };
  },
};
