import * as z from "zod";
import { encodingSetting } from "../files/encoding.js";
import { pathSetting } from "../files/location.js";

export const jsonConnection = z.strictObject({ path: pathSetting, encoding: encodingSetting });

export type JsonSettings = z.infer<typeof jsonConnection>;

export function namedAsLines(path: string): boolean {
  return /\.(?:jsonl|ndjson|ldjson)$/i.test(path);
}
