import * as z from "zod";
import { quote, RowtrailError } from "../../base/index.js";

/** The settings that decide what a file's own values leave open. */
export const conventionSettings = {
  decimal: z.enum([".", ","]).optional().describe("The decimal mark. Default: detected"),
  dateOrder: z.enum(["dmy", "mdy", "ymd"]).optional().describe("How to read 03/04/2026. Default: detected"),
  centuryStart: z.int().min(1000).max(9900).optional().describe("The earliest year that two digits can stand for"),
};

/** The settings that say where in a file or a sheet the table is. */
export const extentSettings = {
  headerRow: z.int().min(1).optional().describe("The header's line, from 1. Default: detected"),
  firstRow: z.int().min(2).optional().describe("The line where the rows start, to pass over a line of units"),
  footerRows: z.int().min(0).max(1000).optional().describe("How many rows at the end are totals or notes"),
};

export type DecimalMark = "." | ",";
export type DateOrder = "dmy" | "mdy" | "ymd";

export type Conventions = {
  decimal?: DecimalMark;
  dateOrder?: DateOrder;
  centuryStart?: number;
};

/** How a column that was inferred to hold integers is written. */
export type Spelling = {
  /**
   * A program has given its numbers a fraction, as in `7.0`, so those zeros mean nothing. Missing if release 1.0
   * first read the column, and goes on reading it as that did.
   */
  padded?: boolean;
};

const QUESTIONS: Record<keyof Conventions, string> = {
  decimal: 'whether its mark is a decimal mark or separates thousands. Set connection.decimal to "." or ","',
  dateOrder: "whether the day or the month comes first. Set connection.dateOrder to dmy or mdy",
  centuryStart: "its century. Set connection.centuryStart to the earliest year that two digits stand for, such as 1950",
};

export function ambiguous(column: string, text: string, setting: keyof Conventions): RowtrailError {
  return new RowtrailError(
    "AMBIGUOUS_VALUE",
    `the column ${quote(column)} has ${quote(text)}, and nothing tells ${QUESTIONS[setting]}, or declare the column as text.`,
  );
}

interface Overturning {
  column: string;
  setting: "decimal" | "dateOrder";
  to: string;
  proof: string;
  doubt: string;
}

export function overturned(place: string, { column, setting, to, proof, doubt }: Overturning): RowtrailError {
  const what = setting === "decimal" ? "decimal mark" : "date order";
  return new RowtrailError(
    "AMBIGUOUS_VALUE",
    `${place}: ${quote(proof)} has another ${what} than the last run found, which would change what ${quote(doubt)} means in the column ` +
      `${quote(column)}. Correct it if it is mistyped, or else set connection.${setting} to ${quote(to)}.`,
  );
}
