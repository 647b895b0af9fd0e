// Planned changes as the steps that write them.

import { hash, randomUUID } from "node:crypto";
import type { Action, Step, WriteBatch, WriteShape } from "../../connectors/index.js";
import type { History } from "../../history/index.js";
import { namesOf, type Row, type TypedRow, typedRowConverter } from "../../rows/index.js";
import type { PlanEntry } from "../plans/entries.js";
import type { PlanGroup } from "../plans/groups.js";
import type { Target } from "../target.js";
import { writeBatches } from "../write-batches.js";
import { createWriter } from "../writer.js";

/** In the order in which they are written. */
export const ACTIONS: Action[] = ["delete", "update", "create"];

export type ActionStep = Step & { action: Action };

/** One step, unless an update gives its row another address and the destination can't move rows. */
export interface SteppedChange {
  entry: PlanEntry;
  group: PlanGroup;
  steps: ActionStep[];
  /** Then: the creates that put the row back, if its delete is written and its create refused. */
  undo: ActionStep[];
}

export function stepsOf(
  { columns, key }: WriteShape,
  { deletes, upserts, added }: WriteBatch,
  seed: string = randomUUID(),
) {
  const positions = key.map((name) => namesOf(columns).indexOf(name));
  const addressOf = (row: Row) => positions.map((at) => row[at] ?? null);
  return [
    ...deletes.map((address) => ({ action: "delete" as const, address, row: [] })),
    ...upserts.map((row) => ({
      action: added ? ("create" as const) : ("update" as const),
      address: addressOf(row),
      row,
    })),
  ].map((step, at): ActionStep => ({ ...step, id: hash("sha256", `${seed} ${at}`).slice(0, 32) }));
}

export async function* steppedChanges(history: History, target: Target, groups: readonly PlanGroup[], moves = false) {
  const { shape, layout } = target;
  const [{ wrote }, convert] = [
    await createWriter(target, target.destination, layout),
    typedRowConverter(layout.columns),
  ];
  const changes: SteppedChange[] = [];
  function onEntry(entry: PlanEntry, group: PlanGroup, own: WriteBatch, before: TypedRow | null): void {
    const seed = `${group.runId} ${entry.id}`;
    const change: SteppedChange = { entry, group, steps: stepsOf(shape, own, seed), undo: [] };
    const [old, made, ...more] = change.steps;
    if (before && old?.action === "delete" && made?.action === "create" && more.length === 0) {
      if (moves) change.steps = [{ ...made, action: "update", former: old.address }];
      else change.undo = stepsOf(shape, { deletes: [], upserts: wrote(convert(before)), added: 1 }, `${seed} back`);
    }
    changes.push(change);
  }
  for await (const _batch of writeBatches(history, target, groups, { onEntry })) yield changes.splice(0);
}

/** Cuts steps into calls of a writer, none of which has an address twice. */
export function* callsOf<T extends Step>(steps: readonly T[], size: number): Generator<T[]> {
  let call = new Map<string, T>();
  for (const step of steps) {
    const address = JSON.stringify(step.address);
    if (call.size >= size || call.has(address)) {
      yield [...call.values()];
      call = new Map();
    }
    call.set(address, step);
  }
  if (call.size > 0) yield [...call.values()];
}
