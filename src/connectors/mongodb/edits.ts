// What a batch of rows takes: which documents to delete, which fields to change, and which documents to insert.

import type { CollationOptions } from "mongodb";
import { quote } from "../../base/index.js";
import { exactForm, isTagged, type Row, stringifyJson } from "../../rows/index.js";
import { DatabaseError } from "../database/sessions.js";
import type { Action } from "../steps.js";
import type { WriteShape } from "../types.js";
import { addressIn, addressText, candidates, type Field, type Fields, type Stored, searchValues } from "./addresses.js";
import { PRIMARY, type Reshaping } from "./collection.js";
import { isNothing, MISSING } from "./decode.js";
import { misfit, toBson } from "./encode.js";
import { filterToBson, isEmpty } from "./filter.js";

export const MAX_DOCUMENT_BYTES = 16 * 1024 * 1024;
const COMMAND_BYTES = MAX_DOCUMENT_BYTES / 2;

export interface Work extends Reshaping {
  shape: WriteShape;
  fields: Fields;
  collation: CollationOptions | undefined;
  /** This delivery created the collection, so there is nothing to look up. */
  created?: boolean;
}

/** Told of a row that can't be written, by its place in the batch. It may throw. */
export type Refuse = (at: number, error: DatabaseError) => void;

export interface Edit {
  at: number;
  action: Action;
  id: unknown;
  /** The fields to write. Undefined takes one away. */
  values: Map<string, unknown>;
  bytes: number;
  /** The fields that the filter may look at, as they will be. */
  filtered?: Map<string, unknown>;
}

/** Cuts edits into lots that fit one command. */
export function* lotsOf(edits: readonly Edit[]): Generator<Edit[]> {
  let [lot, bytes]: [Edit[], number] = [[], 0];
  for (const edit of edits) {
    if (lot.length > 0 && bytes + edit.bytes > COMMAND_BYTES) {
      yield lot;
      [lot, bytes] = [[], 0];
    }
    lot.push(edit);
    bytes += edit.bytes;
  }
  if (lot.length > 0) yield lot;
}

export const present = (values: Map<string, unknown>) =>
  new Map([...values].filter(([, value]) => value !== undefined));

function differs({ column, at, expected, read }: Field, row: Row, stored: Stored): boolean {
  const [wanted, held] = [expected(row[at] ?? null), read(stored.get(column.name) ?? MISSING)];
  if (wanted === held || wanted === null || held === null || isTagged(column)) return wanted !== held;
  return exactForm(column.type, wanted) !== exactForm(column.type, held);
}

function editor({ server: { driver }, settings, fields }: Work) {
  const updated = fields.all.filter(
    (field) => !settings.skipColumns.includes(field.column.name) && !fields.keys.includes(field),
  );
  const filter = isEmpty(settings.filter) ? undefined : stringifyJson(settings.filter);
  const isFiltered = (name: string) => filter?.includes("$$") || filter?.includes(JSON.stringify(name).slice(1, -1));
  return (at: number, row: Row, stored: Stored | undefined): Edit | undefined => {
    const due = stored ? updated.filter((field) => differs(field, row, stored)) : fields.all;
    if (due.length === 0) return undefined;
    const values = new Map(due.map(({ column, at, write }) => [column.name, write(row[at] ?? null)]));
    const id = stored ? toBson(driver, stored.get("_id") ?? MISSING) : (values.get("_id") ?? new driver.ObjectId());
    if (!stored) values.set("_id", id);
    const bytes = driver.BSON.calculateObjectSize(values);
    if (bytes > MAX_DOCUMENT_BYTES)
      throw misfit("it passes MongoDB's 16 MB for a document. Leave out its largest values.");
    const edit: Edit = { at, action: stored ? "update" : "create", id, values, bytes: bytes + 200 };
    const written = [...values].filter(([name]) => isFiltered(name));
    if (filter === undefined || (stored && written.length === 0)) return edit;
    const held = [...(stored ?? [])].filter(([name]) => isFiltered(name));
    const filtered = present(
      new Map([...held.map(([name, value]) => [name, toBson(driver, value)] as const), ...written]),
    );
    return { ...edit, filtered };
  };
}

/** The edits whose documents the filter wouldn't select, and which no later run could find again. */
async function strays({ server: { db, driver, ask }, settings, collation }: Work, edits: Edit[]): Promise<Set<Edit>> {
  const doubtful = edits.filter(({ filtered }) => filtered);
  const left = new Set(doubtful);
  const number = "rowtrail row";
  for (const lot of lotsOf(doubtful)) {
    const $documents = { $literal: lot.map(({ filtered = [] }, at) => new Map([...filtered, [number, at]])) };
    const pipeline = [{ $documents }, { $match: filterToBson(driver, settings.filter) }, { $project: { [number]: 1 } }];
    const options = { ...PRIMARY, collation };
    for (const selected of await ask(db.aggregate(pipeline, options).toArray())) {
      const edit = lot[selected[number]];
      if (edit) left.delete(edit);
    }
  }
  return left;
}

/**
 * Looks the rows up, which for a delete are addresses. An upsert is an update or a create, whichever it takes.
 * `added` is how many should have no document, and `found` how many have one.
 */
export async function planEdits(
  work: Work,
  action: Action | "upsert",
  rows: readonly Row[],
  refuse: Refuse,
  added = action === "create" ? rows.length : 0,
): Promise<{ edits: Edit[]; found: number }> {
  const { server, fields, shape } = work;
  const [edits, editOf] = [new Map<number, Edit>(), editor(work)];
  const [refused, found] = [new Set<number>(), new Set<number>()];
  function attempt(at: number, step: () => void): void {
    try {
      step();
    } catch (error) {
      if (!(error instanceof DatabaseError)) throw error;
      refused.add(at);
      edits.delete(at);
      refuse(at, error);
    }
  }
  function plan(at: number, stored?: Stored): void {
    const edit = editOf(at, rows[at] ?? [], stored);
    if (edit) edits.set(at, edit);
  }

  const [places, searched] = [new Map<string, number>(), [] as unknown[][][]];
  for (const [at, row] of rows.entries()) {
    const address = action === "delete" ? row : addressIn(fields, row);
    attempt(at, () => {
      searched.push(searchValues(server.driver, fields, address));
      places.set(addressText(fields, address), at);
    });
  }
  async function* documents(): AsyncGenerator<[number, Stored]> {
    const unmet = new Map(places);
    for await (const [address, stored] of candidates(work, fields, searched)) {
      const at = places.get(address);
      unmet.delete(address);
      if (at !== undefined) yield [at, stored];
    }
    if (unmet.size <= added) return;
    // The server can't be asked for all that reads as an address, such as a document with its fields in another order.
    for await (const [address, stored] of candidates(work, fields)) {
      const at = unmet.get(address);
      if (at !== undefined) yield [at, stored];
    }
  }
  for await (const [at, stored] of searched.length > 0 && !work.created ? documents() : []) {
    if (refused.has(at) || shape.lacking?.some((name) => isNothing(stored.get(name) ?? MISSING)) === false) continue;
    attempt(at, () => {
      const names = shape.key.map(quote).join(", ");
      if (found.has(at))
        throw new DatabaseError(
          "DUPLICATE_IN_DESTINATION",
          `several documents have its ${names}. Delete the others, or list more uniqueFields.`,
        );
      found.add(at);
      if (action === "create")
        throw new DatabaseError(
          "KEY_COLLISION",
          `a document has its ${names} already. List more uniqueFields, or run again.`,
        );
      if (action !== "delete") return plan(at, stored);
      edits.set(at, {
        at,
        action,
        id: toBson(server.driver, stored.get("_id") ?? MISSING),
        values: new Map(),
        bytes: 2_000,
      });
    });
  }
  for (const at of action === "delete" || shape.lacking ? [] : places.values()) {
    if (found.has(at)) continue;
    attempt(at, () => {
      if (action === "update") throw new DatabaseError("WRITE_IGNORED", "its document is gone. Run again.");
      plan(at);
    });
  }
  for (const { at } of await strays(work, [...edits.values()])) {
    const advice = "Write the fields that it asks for, as with strings.staticfield, or change the filter.";
    edits.delete(at);
    refuse(at, new DatabaseError("BAD_QUERY", `the destination's filter wouldn't select its document. ${advice}`));
  }
  return { edits: [...edits.values()], found: found.size };
}
