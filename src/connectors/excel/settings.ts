import * as z from "zod";
import type { Endpoint } from "../../config/index.js";
import { pathSetting } from "../files/location.js";
import { pickSetting } from "../files/source.js";
import { fileSourceSettings } from "../files/tracking.js";
import { conventionSettings, extentSettings } from "../untyped/conventions.js";
import { typesSetting } from "../untyped/named-types.js";

export const excelConnection = z.strictObject({ path: pathSetting, pick: pickSetting, ...conventionSettings });

const sheetName = z.union([z.string(), z.int()]).nullish();

export const excelSource = z.strictObject({
  sheet_name: sheetName.describe("The sheet. Default: the first visible one"),
  types: typesSetting,
  ...extentSettings,
  ...fileSourceSettings.shape,
});

const SHEET_NAME = /^(?!'|history$)[^\p{Cc}[\]:*?/\\]+(?<!')$/iu;

const writtenName = sheetName.refine(
  (name) => name == null || (SHEET_NAME.test(String(name)) && String(name).length <= 31),
  "must have 1 to 31 characters, none of [ ] : * ? / \\, and no apostrophe at either end, and can't be History",
);

export const excelDestination = z.strictObject({
  sheet_name: writtenName.describe("The sheet, which is added if it is missing. Default: the first visible one"),
  types: typesSetting.describe("The kind of cell that a column gets, where that keeps its values: `{zip: text}`"),
  headerRow: extentSettings.headerRow,
});

export const excelDiff = z.strictObject({
  sheet_name: writtenName.describe("The sheet. Default: the first if it holds diff documents, or else diffs"),
});

export type ExcelSettings = z.infer<typeof excelConnection> &
  Omit<z.infer<typeof excelSource>, "sheet_name"> & { sheet_name?: string };

export function excelSettings({ connection, config }: Endpoint): ExcelSettings {
  const { sheet_name, ...others } = excelSource.parse(config ?? {});
  return { ...excelConnection.parse(connection), ...others, sheet_name: sheet_name?.toString() };
}
