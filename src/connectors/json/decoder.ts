import { messageOf, quote } from "../../base/index.js";
import { type JsonObject, parseJson } from "../../rows/index.js";
import type { Decoder } from "../batches.js";
import { badFile } from "../files/input.js";
import { type MemberRule, rowFromRecord } from "../untyped/record-types.js";

export const DECODER_MODULE = import.meta.url;

/** Python writes NaN and Infinity bare, which JSON doesn't allow. They are read as those words. */
const STRING_OR_NOT_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity/gs;

/** The text runs from a brace to its partner, so it is an object if it is JSON at all. */
export function parseRecord(text: string): JsonObject {
  try {
    return parseJson(text) as JsonObject;
  } catch (error) {
    const quoted = text.replace(STRING_OR_NOT_FINITE, (token) => (token[0] === '"' ? token : `"${token}"`));
    if (quoted !== text) return parseRecord(quoted);
    throw badFile(`the object that starts here isn't valid JSON: ${quote(messageOf(error))}. Correct the file.`);
  }
}

export function createDecoder({ rules }: { rules: MemberRule[] }): Decoder {
  return (raw) => rowFromRecord(rules, parseRecord(raw));
}
