import * as z from "zod";
import { quote } from "../base/index.js";
import { type ColumnType, isJsonObject } from "../rows/index.js";
import { check } from "./check.js";
import { type ConfigDocument, entriesAt, itemPaths, type Path, report, valueAt } from "./document.js";
import { columnName } from "./parts.js";
import type { DeclaredType } from "./types.js";

const INTEGERS = ["Int", "UInt", "Uint"].flatMap((family) => [8, 16, 32, 64].map((bits) => family + bits));

const CASTS: Record<string, ColumnType> = {
  ...Object.fromEntries(INTEGERS.map((name) => [name, "integer"])),
  Float32: "float",
  Float64: "float",
  Utf8: "text",
  String: "text",
  Boolean: "boolean",
};

/** V1 accepts these names, and leaves such a column as it is. */
const UNCAST = "Date Datetime Time Duration Decimal Binary Struct Categorical Enum List Array Object".split(" ");

const v1Type = z.enum([...Object.keys(CASTS), ...UNCAST]);
const typesByName = z.record(columnName, v1Type);
const fullEntry = z.strictObject({ name: columnName, type: v1Type, unique: z.boolean().default(false) });

/** For editors. Loading tells the forms apart itself, so that its messages are about the form that was meant. */
export const comparisonColumnsSchema = z.union([typesByName, z.array(z.union([fullEntry, typesByName]))]);

interface ComparisonColumns {
  names?: string[];
  key?: string[];
  declared: [string, DeclaredType][];
  dated?: string[];
}

type Entry = z.output<typeof fullEntry> & { path: Path };

function shortEntries(document: ConfigDocument, path: Path, firstIsKey: boolean): Entry[] {
  if (!check(document, path, typesByName)) return [];
  return [...entriesAt(document, path).keys()].map((name, index) => ({
    name,
    type: String(valueAt(document, [...path, name])),
    unique: firstIsKey && index === 0,
    path: [...path, name],
  }));
}

function listedEntries(document: ConfigDocument, path: Path): Entry[] {
  return itemPaths(document, path).flatMap((item, index) => {
    const value = valueAt(document, item);
    const isShort = isJsonObject(value) && Object.keys(value).length === 1;
    // `- name: Utf8` is a column called name; `- name: id` lacks its type.
    if (isShort && (value.name === undefined || v1Type.safeParse(value.name).success)) {
      return shortEntries(document, item, index === 0);
    }
    const entry = check(document, item, fullEntry);
    return entry ? [{ ...entry, path: item }] : [];
  });
}

export function readComparisonColumns(document: ConfigDocument, path: Path): ComparisonColumns {
  const value = valueAt(document, path);
  if (value == null) return { declared: [] };
  if (typeof value === "object" && Object.keys(value).length === 0) {
    report(document, path, "comparisonColumns can't be empty. Leave it out to compare every column.");
  }
  const entries = Array.isArray(value) ? listedEntries(document, path) : shortEntries(document, path, true);
  const names = new Set<string>();
  for (const entry of entries) {
    if (names.has(entry.name)) report(document, entry.path, `comparisonColumns names ${quote(entry.name)} twice.`);
    names.add(entry.name);
  }
  const key = entries.filter((entry) => entry.unique).map((entry) => entry.name);
  return {
    names: [...names],
    key: key.length > 0 ? key : undefined,
    dated: entries.filter(({ type }) => type === "Date" || type === "Datetime").map(({ name }) => name),
    declared: entries.flatMap(({ name, type: cast }): ComparisonColumns["declared"] => {
      const type = CASTS[cast];
      return type ? [[name, { type, cast: cast.replace("Uint", "UInt") }]] : [];
    }),
  };
}
