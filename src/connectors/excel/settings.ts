import * as z from "zod";
import type { DeclaredType } from "../../config/index.js";
import { COLUMN_TYPES, type ColumnType } from "../../rows/index.js";
import { CASTS } from "../../transformers/index.js";
import { pathSetting } from "../files/location.js";
import { pickSetting } from "../files/source.js";
import { fileSourceSettings } from "../files/tracking.js";
import { conventionSettings, extentSettings } from "../untyped/conventions.js";

/** What `sourceConfig.types` accepts: our names, and V1's. */
const SHEET_TYPES = new Map<string, DeclaredType>([
  ...COLUMN_TYPES.map((type): [string, DeclaredType] => [type, { type }]),
  ...[...CASTS].map(([name, { type }]): [string, DeclaredType] => [name, { type }]),
  ...Object.entries<ColumnType>({ Date: "date", Datetime: "timestamp", Time: "time", Decimal: "decimal" }).map(
    ([name, type]): [string, DeclaredType] => [name, { type }],
  ),
]);

export const excelConnection = z.strictObject({ path: pathSetting, pick: pickSetting, ...conventionSettings });
export const excelSource = z.strictObject({
  sheet_name: z.union([z.string(), z.int()]).optional().describe("Default: the first visible sheet"),
  types: z
    .record(z.string(), z.enum([...SHEET_TYPES.keys()]))
    .optional()
    .describe("Column types, by Rowtrail's or V1's names"),
  ...extentSettings,
  ...fileSourceSettings.shape,
});

export type ExcelSettings = z.infer<typeof excelConnection> & z.infer<typeof excelSource>;

export function sheetTypes({ types = {} }: ExcelSettings): Map<string, DeclaredType> {
  return new Map(Object.entries(types).map(([name, type]) => [name, SHEET_TYPES.get(type) ?? { type: "text" }]));
}
