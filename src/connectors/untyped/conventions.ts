import { z } from "zod";

/** The settings that decide what a file's own values leave open. */
export const conventionSettings = {
  decimal: z.enum([".", ","]).optional().describe("The decimal mark. Default: detected"),
  dateOrder: z.enum(["dmy", "mdy"]).optional().describe("How to read 03/04/2026. Default: detected"),
  centuryStart: z.int().min(1000).max(9900).optional().describe("The earliest year that two digits can stand for"),
};

export type DecimalMark = "." | ",";
export type DateOrder = "dmy" | "mdy";

export interface Conventions {
  decimal?: DecimalMark;
  dateOrder?: DateOrder;
  centuryStart?: number;
}

export const headerRowSetting = z.int().min(1).optional().describe("The header's line, from 1. Default: detected");
