// Values on their way to iTop and back. It gives nearly all as text, with "" for none, and 0 for no object.

import { type Cell, type Column, type ColumnType, exactForm, fits, type Json } from "../../rows/index.js";
import { cellValue } from "../../transformers/index.js";
import type { Itop } from "./settings.js";

/** iTop names its own external keys so, and runs any text that it is given for one as a query. */
export const mayBeKey = ({ config }: Itop, name: string) =>
  config.foreign_key_columns.includes(name) || name.endsWith("_id");

/** iTop has no time zones, so a moment is written in UTC. */
export function sentValue(column: Column, cell: string): Json {
  const { type } = column;
  if ((type === "timestamp" || type === "timestamptz") && fits(type, cell))
    return exactForm(type, cell).replace("T", " ").replace(/Z$/, "");
  // PHP would make a float of a long number.
  return type === "json" || type === "boolean" ? cellValue(column, cell) : cell;
}

const MOMENT = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/;

/** What was written as `type`, if it was. */
export function heldValue({ config }: Itop, name: string, type: ColumnType | undefined, value: Json | undefined): Json {
  if (value === undefined || value === "" || (config.foreign_key_columns.includes(name) && String(value) === "0"))
    return null;
  if (typeof value !== "string" || !MOMENT.test(value) || !type?.startsWith("timestamp")) return value;
  return value.replace(" ", "T") + (type === "timestamptz" ? "Z" : "");
}

export const isNoObject = ({ config }: Itop, name: string, cell: Cell) =>
  cell === "0" && config.foreign_key_columns.includes(name);

const OVERRIDES: [RegExp, ColumnType][] = [
  [/^U?Int/, "integer"],
  [/^Float/, "float"],
  [/^Decimal$/, "decimal"],
  [/^Boolean$/, "boolean"],
  [/^Date$/, "date"],
  [/^Datetime$/, "timestamp"],
  [/^Time$/, "time"],
  [/^(Struct|List|Array|Object)$/, "json"],
];

export const typeOfOverride = (name: string): ColumnType =>
  OVERRIDES.find(([names]) => names.test(name))?.[1] ?? "text";
