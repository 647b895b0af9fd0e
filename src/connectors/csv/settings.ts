import * as z from "zod";
import { encodingSetting } from "../files/encoding.js";
import { pathSetting } from "../files/location.js";
import { conventionSettings, extentSettings } from "../untyped/conventions.js";

export const csvConnection = z.strictObject({
  path: pathSetting,
  encoding: encodingSetting,
  delimiter: z
    .string()
    .regex(/^[\t!#-/:-@[-`{-~]$/, 'Give one punctuation mark, or "\\t" for a tab')
    .optional()
    .describe(
      'One punctuation mark, or `"\\t"`. Default: comma, semicolon, tab or pipe as detected, or what a sep= line says',
    ),
  quote: z.enum(['"', "'", "none", ""]).optional().describe('What encloses a cell, or none. Default: "'),
  escape: z
    .enum(["\\", '"'])
    .optional()
    .describe(
      "`\\` if a backslash makes the next character ordinary, as in database dumps. Default: a quote is doubled",
    ),
  ...extentSettings,
  quotedEmptyIsNull: z
    .boolean()
    .optional()
    .describe('Whether "" is NULL. Default: only if the header quotes names that need no quotes'),
  nullValues: z.array(z.string().min(1)).optional().describe('Unquoted words that mean NULL, such as "NA"'),
  ...conventionSettings,
});

export type CsvSettings = z.infer<typeof csvConnection>;
