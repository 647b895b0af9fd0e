import type { ArgBuilder } from "@pothos/core";
import type { ChangeFilter } from "../../log/differ.js";
import type { Layout } from "../../log/layouts.js";
import { type Change, type ChangeKind, changeToJson } from "../../rows/changes.js";
import type { Context } from "../context.js";
import { builder, describedEnum, type ShownChange, type Types } from "./builder.js";
import { under } from "./layouts.js";

export const ChangeKindType = describedEnum<ChangeKind>("ChangeKind", "What happened to a key.", {
  ADD: "The row is new.",
  UPDATE: "The row's canonical hash differs.",
  DELETE: "The row is gone.",
});

export function showChange(change: Change, layout: Layout): ShownChange {
  return { ...changeToJson(change), change, layout };
}

/** Resolves a property that holds source data. */
const shown =
  <Name extends string>(name: Name) =>
  <Parent extends Record<Name, unknown>>(parent: Parent, _args: unknown, { allowance }: Context) =>
    allowance.show(parent[name]);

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
          row && under(layout)[form]({ ...row, cells: allowance.show(row.cells) }),
      });
    return {
      kind: t.expose("kind", { type: ChangeKindType, description: "What happened." }),
      key: t.field({
        resolve: shown("key"),
        type: "JSON",
        description: "An object of the key columns. It can be given back, as it is, wherever a RowKey is asked for.",
      }),
      before: t.field({
        resolve: shown("before"),
        type: "JSON",
        nullable: true,
        description: "The whole row before. Null for an ADD, and when `beforePruned`.",
      }),
      after: t.field({
        resolve: shown("after"),
        type: "JSON",
        nullable: true,
        description: "The whole row after. Null for a DELETE.",
      }),
      fields: t.expose("fields", {
        type: ["FieldChange"],
        description: "The fields whose canonical values differ. For an ADD or DELETE, those that have a value.",
      }),
      beforePruned: t.exposeBoolean("beforePruned", {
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
    before: t.field({ type: "JSON", nullable: true, description: "Its value before.", resolve: shown("before") }),
    after: t.field({ type: "JSON", nullable: true, description: "Its value after.", resolve: shown("after") }),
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
  description: "A column that was added, dropped or retyped.",
  fields: (t) => ({
    column: t.exposeString("column", { description: "The column's name." }),
    typeBefore: t.exposeString("typeBefore", { nullable: true, description: "Null if it was added." }),
    typeAfter: t.exposeString("typeAfter", { nullable: true, description: "Null if it was dropped." }),
  }),
});
