// The driver's own decoding would reorder fields with numeric names, and round dates that are out of JavaScript's range.

import { isUtf8 } from "node:buffer";
import type { AbstractCursor } from "mongodb";
import { fits, looksTagged, plainDecimal, withTag } from "../../rows/index.js";
import { DatabaseError } from "../database/sessions.js";
import type { Driver, Server } from "./server.js";

/** A BSON value as exact text. That of an object or an array is tagged JSON. */
export interface Value {
  /** As `$type` names it. Binary data is `binary`, `uuid`, or for another subtype such as `binary128`. */
  type: string;
  text: string;
}

export type Fields = [name: string, value: Value][];

export const MISSING: Value = { type: "missing", text: "" };

const NUMBERS = new Set(["int", "long", "double", "decimal"]);
const NOTHING = new Set(["null", "missing", "undefined"]);
/** The first and the last millisecond of the years 1 to 9999. */
const [EARLIEST, LATEST] = [-62_135_596_800_000n, 253_402_300_799_999n];

export const isNumber = ({ type }: Value) => NUMBERS.has(type);
export const isNothing = ({ type }: Value) => NOTHING.has(type);
export const isNested = ({ type }: Value) => type === "object" || type === "array";
export const fitsInt32 = (whole: string) => (Number(whole) | 0) === Number(whole);

/** A value with its type, whatever that is. */
export function tagged(value: Value): string {
  const { type, text } = value;
  const isJson = isNested(value) || type === "bool" || (isNumber(value) && /\d$/.test(text));
  return withTag(type, isNothing(value) ? "null" : isJson ? text : JSON.stringify(text));
}

/** A value inside JSON, tagged unless its spelling gives its type. */
export function nested(value: Value): string {
  const { type, text } = value;
  if (type === "string") return JSON.stringify(text);
  if (type === "null") return "null";
  if (type === "long" && !fitsInt32(text)) return text;
  if (type === "double" && Number.isFinite(Number(text)) && !Number.isInteger(Number(text))) return text;
  return type === "int" || type === "bool" || isNested(value) ? text : tagged(value);
}

function textAt(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString("utf8", start, end);
  if (!text.includes("\ufffd") || isUtf8(bytes.subarray(start, end))) return text;
  throw new DatabaseError(
    "BAD_VALUE",
    "a document has text that isn't UTF-8. Correct it, or leave it out with filter.",
  );
}

function binaryAt(bytes: Buffer, start: number, end: number): Value {
  const subtype = bytes[start + 4];
  // The old subtype 2 repeats its length.
  const data = bytes.subarray(start + (subtype === 2 ? 9 : 5), end);
  if (subtype !== 4 || data.length !== 16) return { type: `binary${subtype || ""}`, text: data.toString("base64") };
  return { type: "uuid", text: data.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-") };
}

/** Without an exponent, where that keeps its digits as they are. */
function decimalText(text: string): string {
  const plain = /^(?!-0E).*E-\d\d?$/.test(text) ? plainDecimal(text) : undefined;
  return plain !== undefined && fits("decimal", plain) ? plain : text;
}

function objectText(fields: Fields): string {
  const json = `{${fields.map(([name, value]) => `${JSON.stringify(name)}:${nested(value)}`).join(",")}}`;
  return looksTagged(json) ? `{"$${json.slice(2)}` : json;
}

function valueAt(driver: Driver, bytes: Buffer, code: number, start: number, end: number): Value {
  const value = (type: string, text: unknown = "") => ({ type, text: String(text) });
  switch (code) {
    case 1: {
      const number = bytes.readDoubleLE(start);
      return value("double", Object.is(number, -0) ? "-0" : number);
    }
    case 2:
    case 13:
    case 14:
      return value(code === 2 ? "string" : code === 13 ? "javascript" : "symbol", textAt(bytes, start + 4, end - 1));
    case 3:
      return value("object", objectText(fieldsOf(driver, bytes, start)));
    case 4:
      return value("array", `[${fieldsOf(driver, bytes, start).map(([, item]) => nested(item))}]`);
    case 5:
      return binaryAt(bytes, start, end);
    case 6:
      return value("undefined");
    case 7:
      return value("objectId", bytes.toString("hex", start, end));
    case 8:
      return value("bool", bytes[start] !== 0);
    case 9: {
      const ms = bytes.readBigInt64LE(start);
      return value("date", ms < EARLIEST || ms > LATEST ? ms : new Date(Number(ms)).toISOString());
    }
    case 10:
      return value("null");
    case 11:
      return value("regex", `/${textAt(bytes, start, end - 1).replace("\0", "/")}`);
    case 16:
      return value("int", bytes.readInt32LE(start));
    case 17:
      return value("timestamp", `${bytes.readUInt32LE(start + 4)}:${bytes.readUInt32LE(start)}`);
    case 18:
      return value("long", bytes.readBigInt64LE(start));
    case 19:
      return value("decimal", decimalText(new driver.Decimal128(bytes.subarray(start, end)).toString()));
    case 127:
      return value("maxKey", "MaxKey");
    case 255:
      return value("minKey", "MinKey");
    default:
      return value(code === 12 ? "dbPointer" : "javascriptWithScope", bytes.toString("base64", start, end));
  }
}

export function fieldsOf(driver: Driver, bytes: Buffer, offset = 0): Fields {
  const fields: Fields = [];
  for (const [code, nameAt, nameLength, start, length] of driver.BSON.onDemand.parseToElements(bytes, offset))
    fields.push([textAt(bytes, nameAt, nameAt + nameLength), valueAt(driver, bytes, code, start, start + length)]);
  return fields;
}

/** Left to itself, the server answers with 16 MB of documents, however small they are. */
export const RAW = { raw: true, batchSize: 2_000 };

/** The documents of a cursor that was opened with `RAW`, an answer of the server at a time. */
export async function* rawBatches({ ask }: Server, cursor: AbstractCursor): AsyncGenerator<Buffer[]> {
  while (await ask(cursor.hasNext())) yield cursor.readBufferedDocuments();
}
