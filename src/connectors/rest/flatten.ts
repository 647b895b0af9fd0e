import { quote } from "../../base/index.js";
import { isJsonObject, type Json, type JsonObject, type Row } from "../../rows/index.js";
import { parsedBatches } from "../batches.js";
import type { TableRead } from "../types.js";
import { type Expectations, knownNames } from "../untyped/names.js";
import { badAnswer } from "./errors.js";

const MAX_DEPTH = 64;

/** Turns nested objects into dotted columns. An object that is null has no column of its own: its members are NULL. */
export interface Flattener {
  flatten(record: JsonObject): JsonObject;
  /** Drops the columns that, now that every record was seen, only stood for a null object. */
  withoutNullObjects(read: TableRead): TableRead;
}

export function createFlattener(expectations: Expectations): Flattener {
  const known = knownNames(expectations);
  const knownMembers = new Map<string, string[]>();
  const objects = new Set<string>();
  const valued = new Set<string>();

  function membersOf(name: string): string[] {
    const members = knownMembers.get(name) ?? known.filter((column) => column.startsWith(`${name}.`));
    knownMembers.set(name, members);
    return members;
  }

  function add(flat: JsonObject, name: string, value: Json, depth: number): void {
    const isNested = isJsonObject(value) && expectations.declared.get(name)?.type !== "json";
    if (isNested && Object.keys(value).length > 0) {
      if (depth > MAX_DEPTH) throw badAnswer(`${quote(name)} is nested too deeply. Declare its top column as json.`);
      objects.add(name);
      for (const member in value) add(flat, `${name}.${member}`, value[member] ?? null, depth + 1);
    } else if (isNested || value === null) {
      // Columns of earlier runs stay, so that the last object becoming null is an update and no dropped column.
      const members = membersOf(name);
      for (const column of members.length > 0 ? members : [name]) flat[column] ??= null;
    } else if (flat[name] == null) {
      flat[name] = value;
      valued.add(name);
    } else {
      throw badAnswer(`a row has both a member and a nested one named ${quote(name)}. Declare the object as json.`);
    }
  }

  return {
    flatten(record) {
      const flat: JsonObject = Object.create(null);
      for (const name in record) add(flat, name, record[name] ?? null, 0);
      return flat;
    },
    withoutNullObjects(read) {
      const kept = read.columns.map(({ name }) => valued.has(name) || !objects.has(name));
      if (kept.every(Boolean)) return read;
      const narrow = <T>(items: T[]) => items.filter((_item, index) => kept[index]);
      async function* batches(): AsyncGenerator<Row[]> {
        for await (const rows of parsedBatches(read)) yield rows.map(narrow);
      }
      return { ...read, columns: narrow(read.columns), batches: batches() };
    },
  };
}
