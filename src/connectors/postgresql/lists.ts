// An array's cell is Postgres's text for it, `{1,2}`, as history has always held it. It becomes a list where lists exist.
import {
  type Column,
  canonicalJson,
  fits,
  isJsonObject,
  type Json,
  parseValue,
  stringifyJson,
  tryJson,
} from "../../rows/index.js";
import { type Capacity, type Parts, sourceCapacity, unpadded } from "../database/capacity.js";
import { type Items, parseArray, spellArray } from "./literals.js";

export interface ArrayType {
  element: Capacity;
  delimiter: string;
}

export function asArrayType(parts: Parts | undefined): ArrayType | undefined {
  const element = parts?.form === "array" ? parts.of[0]?.capacity : undefined;
  return element && parts && { element, delimiter: parts.delimiter };
}

/** Undefined unless the column was read from an array. */
export function arrayTypeOf(column: Column): ArrayType | undefined {
  return column.native?.type.endsWith("[]") ? asArrayType(sourceCapacity(column).parts) : undefined;
}

function elementAsJson({ type, padded }: Capacity, text: string): string {
  if (type === "binary") return JSON.stringify(Buffer.from(text.slice("\\x".length), "hex").toString("base64"));
  const cell = parseValue(type, padded ? unpadded(text) : text);
  if (cell === undefined) return JSON.stringify(text);
  return ["integer", "decimal", "float", "boolean", "json"].includes(type) && fits("json", cell)
    ? cell
    : JSON.stringify(cell);
}

/** An array as JSON, with each element as a column of its type would be. Undefined if the text isn't an array. */
export function listOf(text: string, { element, delimiter }: ArrayType): string | undefined {
  const spell = (item: Items[number]): string =>
    typeof item === "string" ? elementAsJson(element, item) : item ? `[${item.map(spell).join(",")}]` : "null";
  const array = parseArray(text, delimiter);
  return array && spell(array.items);
}

/** A JSON list as an array. Undefined if the text isn't a list. */
export function arrayOf(json: string, { element, delimiter }: ArrayType): string | undefined {
  function itemOf(value: Json): Items[number] {
    if (value === null) return null;
    if (element.type === "json") return canonicalJson(value);
    if (Array.isArray(value)) return value.map(itemOf);
    if (typeof value !== "string") return isJsonObject(value) ? stringifyJson(value) : canonicalJson(value);
    const isBase64 = element.type === "binary" && fits("binary", value);
    return isBase64 ? `\\x${Buffer.from(value, "base64").toString("hex")}` : value;
  }
  const list = /^\s*\[/.test(json) ? tryJson(json) : undefined;
  return Array.isArray(list) ? spellArray(list.map(itemOf), delimiter) : undefined;
}
