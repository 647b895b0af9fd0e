import { RowtrailError } from "../../base/index.js";
import { fileRoles } from "../files/connector.js";
import { diffsOnFirstUse } from "../files/diffs.js";
import { locate } from "../files/location.js";
import type { Connector } from "../types.js";
import { foldName } from "../untyped/names.js";
import {
  type ExcelSettings,
  excelConnection,
  excelDestination,
  excelDiff,
  excelSettings,
  excelSource,
} from "./settings.js";

/** Excel refuses a workbook under the name of another format. */
function refuseOtherFormats({ path }: ExcelSettings): void {
  if (!/\.(?:xls|xlsb|ods|csv)$/i.test(path)) return;
  throw new RowtrailError("BAD_CONFIG", `${path} is a destination, so it is written as .xlsx. End its name so.`);
}

const roles = fileRoles(excelSettings, {
  source: async (inputs, settings, options) => (await import("./read.js")).readExcel(inputs, settings, options),
  destination(settings) {
    refuseOtherFormats(settings);
    return { encoding: undefined, load: async () => (await import("./destination.js")).excelWriter(settings) };
  },
  diff(settings, file) {
    refuseOtherFormats(settings);
    return diffsOnFirstUse(async () => (await import("./diffs.js")).excelDiffs(settings, file));
  },
  table: ({ sheet_name }) => sheet_name && foldName(sheet_name),
});

export const excel: Connector = {
  connection: excelConnection,
  source: excelSource,
  destination: excelDestination,
  diff: excelDiff,
  ...roles,
  async sharesRows(first, second, signal) {
    if (!(await roles.sharesRows(first, second))) return false;
    const { firstSheetOf } = await import("./destination.js");
    const [one, other] = [excelSettings(first), excelSettings(second)];
    const unnamed = one.sheet_name && other.sheet_name ? "" : await firstSheetOf(locate(first, one.path), signal);
    // In a workbook that is yet to be made, either sheet may become the first.
    return unnamed === undefined || foldName(one.sheet_name ?? unnamed) === foldName(other.sheet_name ?? unnamed);
  },
};
