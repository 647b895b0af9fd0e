import * as z from "zod";
import { encodingSetting } from "../files/encoding.js";
import { pathSetting } from "../files/location.js";
import { pickSetting } from "../files/source.js";

export const jsonConnection = z.strictObject({
  path: pathSetting,
  pick: pickSetting,
  encoding: encodingSetting,
  items: z
    .string()
    .min(1)
    .optional()
    .describe("Dotted path to the rows, in a source that is one object. Default: its only list of objects"),
});

export type JsonSettings = z.infer<typeof jsonConnection>;

export function namedAsLines(path: string): boolean {
  return /\.(?:jsonl|ndjson|ldjson)(?:\.gz|\.gzip)?$/i.test(path);
}
