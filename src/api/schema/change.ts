import type { ArgBuilder } from "@pothos/core";
import type { ChangeFilter } from "../../history/index.js";
import {
  beforeInNewNames,
  type ChangeKind,
  cellToJson,
  type Json,
  keyToJson,
  namesOf,
  rowToJson,
  shownSides,
  type TypedRow,
} from "../../rows/index.js";
import { builder, describedEnum, type Types } from "./builder.js";
import { hashOf, under } from "./layouts.js";

export const ChangeKindType = describedEnum<ChangeKind>("ChangeKind", "What happened to a key.", {
  ADD: "The row is new.",
  UPDATE: "The row's canonical hash differs.",
  DELETE: "The row is gone.",
});

const rowJson = (row: TypedRow | null) => row && rowToJson(row.columns, row.cells);

const places = new WeakMap<TypedRow["columns"], Map<string, number>>();

const sides = new WeakMap<object, ReturnType<typeof shownSides>>();

function sidesOf(change: { before: TypedRow | null; after: TypedRow | null }) {
  const found = sides.get(change) ?? shownSides(change.before, change.after);
  sides.set(change, found);
  return found;
}

function cellJson(row: TypedRow | null, name: string): Json {
  if (!row) return null;
  const indexes = places.get(row.columns) ?? new Map(row.columns.map((column, index) => [column.name, index]));
  places.set(row.columns, indexes);
  const index = indexes.get(name) ?? -1;
  const column = row.columns[index];
  return column ? cellToJson(column.type, row.cells[index] ?? null) : null;
}

export const columnArg = (arg: ArgBuilder<Types>) =>
  arg.string({ description: "Only changes that have this column among their `fields`." });

export function changeFilterArgs(arg: ArgBuilder<Types>) {
  return {
    kinds: arg({ type: [ChangeKindType], description: "Only changes of these kinds." }),
    column: columnArg(arg),
  };
}

export function changeFilter({ kinds, column }: { kinds?: ChangeKind[] | null; column?: string | null }): ChangeFilter {
  return { kinds: kinds ?? undefined, column: column ?? undefined };
}

builder.objectType("Change", {
  description: "An ADD, UPDATE or DELETE of one key.",
  fields: (t) => {
    const compared = (side: "before" | "after", form: "canonical" | "hash", description: string) =>
      t.string({
        nullable: true,
        description,
        resolve: ({ change: { [side]: row }, layout }, _args, { allowance }) =>
          row && (form === "hash" ? hashOf(allowance, layout, row) : under(layout).canonical(row)),
      });
    return {
      kind: t.field({ type: ChangeKindType, description: "What happened.", resolve: ({ change }) => change.kind }),
      key: t.field({
        resolve: ({ change }) => keyToJson(change.keyColumns, change.key),
        type: "JSON",
        description: "An object of the key columns. It can be given back, as it is, wherever a RowKey is asked for.",
      }),
      before: t.field({
        resolve: ({ change }) => rowJson(change.before),
        type: "JSON",
        nullable: true,
        description: "The whole row before. Null for an ADD, and when `beforePruned`.",
      }),
      after: t.field({
        resolve: ({ change }) => rowJson(change.after),
        type: "JSON",
        nullable: true,
        description: "The whole row after. Null for a DELETE.",
      }),
      fields: t.field({
        resolve: ({ change }) => {
          const named = { ...change, before: beforeInNewNames(change) };
          return change.columns.map((column) => ({ change: named, column }));
        },
        type: ["FieldChange"],
        description: "The fields whose canonical values differ. For an ADD or DELETE, those that have a value.",
      }),
      columns: t.stringList({
        resolve: ({ change }) => [
          ...new Set([change.after, beforeInNewNames(change)].flatMap((row) => namesOf(row?.columns ?? []))),
        ],
        description:
          "The names in `after` in the table's order, and then those that only `before` has. JavaScript doesn't keep the order of an object's members.",
      }),
      beforePruned: t.boolean({
        resolve: ({ change }) => change.beforePruned,
        description: "The earlier values were older than `historyDays` and are gone, so `fields` can't be told.",
      }),
      canonicalBefore: compared(
        "before",
        "canonical",
        "The canonical string of `before`, under the later snapshot's rules.",
      ),
      canonicalAfter: compared(
        "after",
        "canonical",
        "The canonical string of `after`, under the later snapshot's rules.",
      ),
      hashBefore: compared("before", "hash", "SHA-256 of `canonicalBefore`, in hex."),
      hashAfter: compared("after", "hash", "SHA-256 of `canonicalAfter`, in hex."),
    };
  },
});

builder.objectType("FieldChange", {
  description: "One column of a change.",
  fields: (t) => ({
    column: t.exposeString("column", { description: "The column's name." }),
    before: t.field({
      type: "JSON",
      nullable: true,
      description: "Its value before.",
      resolve: ({ change, column }) => cellJson(sidesOf(change)[0], column),
    }),
    after: t.field({
      type: "JSON",
      nullable: true,
      description: "Its value after.",
      resolve: ({ change, column }) => cellJson(sidesOf(change)[1], column),
    }),
  }),
});

builder.objectType("ChangeStats", {
  description: "Changes counted by kind.",
  fields: (t) => ({
    inserts: t.exposeInt("inserts", { description: "How many are ADDs." }),
    updates: t.exposeInt("updates", { description: "How many are UPDATEs." }),
    deletes: t.exposeInt("deletes", { description: "How many are DELETEs." }),
  }),
});

builder.objectType("ColumnChange", {
  description: "A column that was added, dropped, retyped or renamed.",
  fields: (t) => ({
    column: t.exposeString("column", { description: "The column's name." }),
    renamedFrom: t.exposeString("renamedFrom", { nullable: true, description: "Its former name, if it was renamed." }),
    typeBefore: t.exposeString("typeBefore", { nullable: true, description: "Null if it was added." }),
    typeAfter: t.exposeString("typeAfter", { nullable: true, description: "Null if it was dropped." }),
  }),
});
