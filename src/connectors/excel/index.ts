import * as z from "zod";
import { locate, pathSetting, withInput } from "../files/input.js";
import type { Connector } from "../types.js";
import { conventionSettings, extentSettings } from "../untyped/conventions.js";
import { SHEET_TYPES } from "./types.js";

const connection = z.strictObject({ path: pathSetting, ...conventionSettings });
const source = z.strictObject({
  sheet_name: z.union([z.string(), z.int()]).optional().describe("Default: the first visible sheet"),
  types: z
    .record(z.string(), z.enum([...SHEET_TYPES.keys()]))
    .optional()
    .describe("Column types, by Rowtrail's or V1's names"),
  ...extentSettings,
});

export type ExcelSettings = z.infer<typeof connection> & z.infer<typeof source>;

export const excel: Connector = {
  connection,
  source,
  openSource(endpoint) {
    const settings = { ...connection.parse(endpoint.connection), ...source.parse(endpoint.config ?? {}) };
    return {
      async read(options) {
        const { readExcel } = await import("./read.js");
        return withInput(locate(endpoint, settings.path), options.signal, (input) =>
          readExcel(input, settings, options),
        );
      },
    };
  },
};
