// A collection has no schema, so its columns come from all its documents.

import { type Column, type ColumnType, isNumeric, isTagged } from "../../rows/index.js";
import type { ReadOptions } from "../types.js";
import { checkColumnCount, type NotedColumn } from "../untyped/names.js";
import { columnTypeOf, kindOf, taggedColumn } from "./cells.js";
import { isNothing, type Value } from "./decode.js";

interface Seen {
  index: number;
  /** How many values it has of each type. */
  types: Map<string, number>;
  nulls: number;
}

export interface Survey {
  documents: number;
  fields: Map<string, Seen>;
}

/** A column, with the collection and projection that it was read by. */
type Noted = NotedColumn & { scope?: string };

/** Counts a value, and gives its field's number. */
export function note({ fields }: Survey, name: string, value: Value): number {
  let seen = fields.get(name);
  if (!seen) {
    seen = { index: fields.size, types: new Map(), nulls: 0 };
    checkColumnCount(fields.set(name, seen).size);
  }
  if (isNothing(value)) seen.nulls++;
  else seen.types.set(value.type, (seen.types.get(value.type) ?? 0) + 1);
  return seen.index;
}

const countOf = (seen: Seen | undefined) => [...(seen?.types.values() ?? [])].reduce((a, b) => a + b, seen?.nulls ?? 0);

/** The type that holds all of a field's values. */
function commonType(seen: Seen | undefined): ColumnType {
  const names = [...(seen?.types.keys() ?? [])];
  const types = [...new Set(names.map(columnTypeOf))];
  if (types.length <= 1) return types[0] ?? "text";
  if (types.includes("json")) return "json";
  if (!types.every(isNumeric)) return "text";
  return names.includes("decimal") || names.includes("long") ? "decimal" : "float";
}

/** The kind that leaves the fewest values with a tag. */
function usualKind(seen: Seen | undefined): string {
  if (commonType(seen) === "json") return "any";
  const counts = [...(seen?.types ?? [])].sort(([, a], [, b]) => b - a);
  const [kind = "string"] = counts[0] ?? [];
  const isNumber = (kind === "int" || kind === "double") && seen?.types.has("int") && seen.types.has("double");
  return isNumber ? "number" : kind;
}

/** A column keeps the type and the kind that it had, so that the same value is always the same cell. */
export function sourceColumns(
  { fields, documents }: Survey,
  { previous, tagged = false }: Pick<ReadOptions, "tagged"> & { previous: readonly Noted[] },
  scope: string,
): Noted[] {
  if (documents === 0) return [];
  // A field that the last of its documents has lost is an update of that one, and no dropped column.
  const kept = previous.filter((was) => fields.has(was.name) || (was.scope === scope && (tagged || was.sparse)));
  const earlier = new Map(kept.map((column) => [column.name, column]));
  return [...new Set([...earlier.keys(), ...fields.keys()])].map((name) => {
    const [seen, had] = [fields.get(name), earlier.get(name)];
    const was = had && isTagged(had) === tagged ? had : undefined;
    const missing = documents - countOf(seen);
    if (!tagged) return { name, type: was?.type ?? commonType(seen), inferred: true, scope, sparse: missing > 0 };
    // In earlier snapshots, a later column is NULL, and was missing.
    const nullIsNull = previous.length === 0 && (seen?.nulls ?? 0) > missing;
    const { type, native } = was ?? taggedColumn(name, usualKind(seen), nullIsNull);
    return { name, type, native, scope };
  });
}

/** What is written is read as it is written. `shows` says which other fields are read too. */
export function destinationColumns(
  { fields, documents }: Survey,
  { previous, key }: ReadOptions,
  shows: (name: string) => boolean,
): { columns: Column[]; stored: Column[] } {
  if (documents === 0) return { columns: [], stored: [] };
  const written = new Map(previous.map((column) => [column.name, column]));
  const names = [...new Set([...fields.keys(), ...[...written.keys()].filter((name) => !key.includes(name))])];
  const columns = names.flatMap((name): Column[] => {
    const column = written.get(name);
    if (column) return [isTagged(column) ? { name, type: column.type, native: column.native } : column];
    return shows(name) ? [{ name, type: commonType(fields.get(name)), inferred: true }] : [];
  });
  // A copy is compared with a later read, so its kinds mustn't depend on the values.
  const stored = names.map((name) => {
    const column = key.includes(name) ? written.get(name) : undefined;
    return taggedColumn(name, column ? kindOf(column) : "any");
  });
  return { columns, stored };
}
