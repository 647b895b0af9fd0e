// From exact text to the driver's values. Documents are Maps, which keep their order and take any name.

import { quote } from "../../base/index.js";
import { exactNumber, parseValue } from "../../rows/index.js";
import { DatabaseError } from "../database/sessions.js";
import { fitsInt32, type Value } from "./decode.js";
import type { Driver } from "./server.js";

/** The server's limit, less the document and the command around a value. */
const DEEPEST = 98;
const TOKEN = /[\s,:]*(?:([[\]{}"])|([^\s,:[\]{}]+))/y;

/** `reason` follows "the value". */
export const misfit = (reason: string) => new DatabaseError("VALUE_DOES_NOT_FIT", reason);

export function wholeType(whole: string): string {
  if (fitsInt32(whole)) return "int";
  return BigInt.asIntN(64, BigInt(whole)) === BigInt(whole) ? "long" : "decimal";
}

export const fractionType = (numeral: string) => (typeof exactNumber(numeral) === "number" ? "double" : "decimal");

function wellFormed(text: string): string {
  if (!/\p{Cs}/u.test(text)) return text;
  throw misfit("contains half of a surrogate pair, which MongoDB can't store. Correct it in the source.");
}

export function fieldName(name: string): string {
  if (name.includes("\0")) throw misfit(`has U+0000 in the name ${quote(name)}, which MongoDB can't store. Rename it.`);
  return wellFormed(name);
}

function dateOf({ Long }: Driver, text: string): Date {
  if (/^-?\d+$/.test(text)) {
    // Programs write the largest Int64 for "never". The driver only asks a date for its time.
    if (Long.fromNumber(Number(text)).toString() !== text) throw misfit("is a date out of range. Correct it.");
    return Object.assign(new Date(0), { getTime: () => Number(text) });
  }
  if (/\.\d{3}0*[1-9]/.test(text)) {
    const advice = "Round it in the source's query, or declare the column as text.";
    throw misfit(`${quote(text)} is finer than the milliseconds of a MongoDB date. ${advice}`);
  }
  return new Date(parseValue("timestamptz", text) ?? text);
}

function decimalOf({ Decimal128 }: Driver, text: string): unknown {
  try {
    return Decimal128.fromString(text);
  } catch {
    throw misfit(`${quote(text)} doesn't fit the 34 digits of a Decimal128. Declare the column as text.`);
  }
}

/** Undefined for a field that is missing. */
export function toBson(driver: Driver, { type, text }: Value): unknown {
  switch (type) {
    case "missing":
      return undefined;
    case "null":
      return null;
    case "string":
      return wellFormed(text);
    case "bool":
      return text === "true";
    case "int":
      return new driver.Int32(Number(text));
    case "long":
      return BigInt(text);
    case "double":
      return new driver.Double(Number(text));
    case "decimal":
      return decimalOf(driver, text);
    case "objectId":
      return new driver.ObjectId(text);
    case "date":
      return dateOf(driver, text);
    case "uuid":
      return new driver.UUID(text);
    case "object":
    case "array":
      return jsonToBson(driver, text, true);
    case "regex":
      return new driver.BSONRegExp(text.slice(1, text.lastIndexOf("/")), text.slice(text.lastIndexOf("/") + 1));
    case "timestamp":
      return new driver.Timestamp({ t: Number.parseInt(text, 10), i: Number(text.split(":")[1]) });
    case "javascript":
      return new driver.Code(text);
    case "symbol":
      return new driver.BSONSymbol(text);
    case "minKey":
      return new driver.MinKey();
    case "maxKey":
      return new driver.MaxKey();
  }
  if (type.startsWith("binary")) return new driver.Binary(Buffer.from(text, "base64"), Number(type.slice(6)));
  throw misfit(`has the deprecated type ${type}, which the driver can't write. Replace it, or leave the field out.`);
}

/** Valid JSON, with its order and all its digits. Without `tags`, `{"$date": …}` is an object like any other. */
export function jsonToBson(driver: Driver, json: string, tags: boolean): unknown {
  let at = 0;
  function token(): string {
    TOKEN.lastIndex = at;
    const [, mark, word] = TOKEN.exec(json) ?? [];
    if (!mark && !word) throw misfit("isn't JSON. Correct it.");
    at = TOKEN.lastIndex;
    if (mark !== '"') return mark ?? word ?? "";
    const start = at - 1;
    while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
    return json.slice(start, ++at);
  }
  function object(depth: number): unknown {
    const members = new Map<string, unknown>();
    for (let next = token(); next !== "}"; next = token()) {
      const name: string = JSON.parse(next);
      const marked = tags && members.size === 0 && name[0] === "$";
      if (marked && name[1] !== "$") {
        const [text] = [token(), token()];
        return toBson(driver, { type: name.slice(1), text: text[0] === '"' ? JSON.parse(text) : text });
      }
      members.set(fieldName(marked ? name.slice(1) : name), value(token(), depth + 1));
    }
    return members;
  }
  function value(first: string, depth: number): unknown {
    if (depth > DEEPEST) throw misfit("is nested deeper than MongoDB allows. Declare the column as text.");
    if (first === "{") return object(depth);
    if (first === "[") {
      const items: unknown[] = [];
      for (let next = token(); next !== "]"; next = token()) items.push(value(next, depth + 1));
      return items;
    }
    if (first[0] === '"') return wellFormed(JSON.parse(first));
    if (!/\d/.test(first)) return JSON.parse(first);
    return toBson(driver, { type: /^-?\d+$/.test(first) ? wholeType(first) : fractionType(first), text: first });
  }
  return value(token(), 1);
}
