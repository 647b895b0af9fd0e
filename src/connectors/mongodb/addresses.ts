// Finds the documents that rows stand for. The server only narrows the search, since it takes 1 for 1.0, an array for
// each of its items, and under a collation "ab" for "AB". What decides is what a read would give.

import type { Document } from "mongodb";
import { quote } from "../../base/index.js";
import { type Cell, type Column, describeKey, exactForm, plainColumn, type Row } from "../../rows/index.js";
import { DatabaseError } from "../database/sessions.js";
import { arrayTypeOf, listOf } from "../postgresql/lists.js";
import type { WriteShape } from "../types.js";
import { cellReader, cellWriter, readsAs, spellingsOf } from "./cells.js";
import { PRIMARY, type Reshaping } from "./collection.js";
import { fieldsOf, MISSING, RAW, rawBatches, type Value } from "./decode.js";
import { fieldName } from "./encode.js";
import { fieldNamed, filterToBson, isPlainName } from "./filter.js";
import type { Driver } from "./server.js";

/** A written column. */
export interface Field {
  column: Column;
  /** Its place in a row. */
  at: number;
  /** A row's cell, as a read will give it back. */
  expected(cell: Cell): Cell;
  read(value: Value): Cell;
  write(cell: Cell): unknown;
}

export interface Fields {
  all: Field[];
  keys: Field[];
}

export type Stored = Map<string, Value>;

export function fieldsFor(driver: Driver, { columns, key, keyless, lacking }: WriteShape): Fields {
  if (keyless) throw new DatabaseError("NO_KEY", 'documents are found by a key. Set "key" for the pipeline.');
  const all = columns.map((given, at): Field => {
    const array = key.includes(given.name) ? undefined : arrayTypeOf(given);
    // A former key is known only by its plain values.
    const usual = lacking && key.includes(given.name) ? plainColumn(given) : given;
    const column: Column = array ? { name: given.name, type: "json" } : usual;
    const [write, listed] = [cellWriter(driver, column), (cell: string) => (array && listOf(cell, array)) ?? cell];
    fieldName(column.name);
    return {
      column,
      at,
      expected: (cell) => (cell === null ? null : readsAs(column, listed(cell))),
      read: cellReader(column),
      write(cell) {
        try {
          return write(cell === null ? null : listed(cell));
        } catch (error) {
          if (!(error instanceof DatabaseError)) throw error;
          throw new DatabaseError(error.code, `in the field ${quote(column.name)}, the value ${error.message}`);
        }
      },
    };
  });
  return { all, keys: key.flatMap((name) => all.filter(({ column }) => column.name === name)) };
}

export const addressIn = ({ keys }: Fields, row: Row): Row => keys.map(({ at }) => row[at] ?? null);

export function addressText({ keys }: Fields, address: Row): string {
  return JSON.stringify(keys.map(({ column }, at) => exactForm(column.type, address[at] ?? "")));
}

/** An error about one row, with its key in front. */
export function aboutRow({ keys }: Fields, address: Row, error: DatabaseError): DatabaseError {
  const names = keys.map(({ column }) => column.name);
  return new DatabaseError(error.code, `the row ${describeKey(names, address)}: ${error.message}`);
}

/** The values to search for, by key field. It throws for an address that no document can have. */
export function searchValues(driver: Driver, { keys }: Fields, address: Row): unknown[][] {
  return keys.map((field, at) => {
    const cell = address[at] ?? null;
    const advice = "Give it a value, or choose other uniqueFields.";
    if (cell === null || (field.write(cell) ?? null) === null)
      throw new DatabaseError("NULL_KEY", `the field ${quote(field.column.name)} is NULL. ${advice}`);
    return spellingsOf(driver, field.column, cell);
  });
}

/** In `$in`, a pattern would be matched, and a document that starts with $ refused. */
function isAmong({ BSONRegExp }: Driver, name: string, values: unknown[]): Document {
  const isActive = (value: unknown) =>
    value instanceof BSONRegExp || (value instanceof Map && [...value.keys()][0]?.startsWith("$"));
  if (isPlainName(name) && !values.some(isActive)) return { [name]: { $in: values } };
  return { $expr: { $in: [fieldNamed(name), { $literal: values }] } };
}

/** Gives those of our documents that may have these values, or else all, each with the text of its address. */
export async function* candidates(
  { server, settings, session }: Reshaping,
  fields: Fields,
  searched?: readonly unknown[][][],
): AsyncGenerator<[string, Stored]> {
  const { driver, db } = server;
  const conditions = fields.keys.flatMap(({ column }, at) => {
    const wanted = searched?.flatMap((values) => values[at] ?? []);
    return wanted ? isAmong(driver, column.name, wanted) : [];
  });
  const filter = { $and: [filterToBson(driver, settings.filter), ...conditions] };
  const options = session ? { session } : ({ ...PRIMARY, readConcern: { level: "local" } } as const);
  const cursor = db.collection(settings.collection).find(filter, { ...options, ...RAW });
  for await (const batch of rawBatches(server, cursor)) {
    for (const bytes of batch) {
      const stored = new Map(fieldsOf(driver, bytes));
      const address = fields.keys.map(({ column, read }) => read(stored.get(column.name) ?? MISSING));
      if (!address.includes(null)) yield [addressText(fields, address), stored];
    }
  }
}
