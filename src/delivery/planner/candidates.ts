import { ahead, type IdSet, RowtrailError } from "../../base/index.js";
import {
  type Boundary,
  describeKeyIn,
  type ErasedKeys,
  type History,
  keysAt,
  meetsErased,
  pairsBetween,
  type Version,
  versionsById,
  versionsByKey,
} from "../../history/index.js";
import type { TypedRow } from "../../rows/index.js";
import { lastDelivered } from "../plans/entries.js";
import type { Target } from "../target.js";
import { destinationRows, type SeenRow } from "./destination-rows.js";

/** A key that may need a change. */
export interface Candidate {
  key: string;
  /** The row that the snapshot has. */
  wanted: Version | null;
  /** What the destination was seen to have; null is no row. Undefined if it wasn't read. */
  seen?: SeenRow | null;
  /** In place of `wanted`, when the plan is for the destination as it was found. */
  found?: TypedRow;
  /** What the planned snapshot has. An open entry for the key knows better. */
  assumed?: Version | null;
  /** What was last delivered, if `assumed` perhaps never was: it is a restatement, or a filter may have dropped it. */
  given?: Version | null;
}

/** The keys that changed since the planned snapshot. `filtered` says that an insertion transformer drops rows. */
export async function* changedSince(
  history: History,
  planned: Boundary,
  snapshot: Boundary,
  filtered: boolean,
): AsyncGenerator<Candidate[]> {
  for await (const pairs of pairsBetween(history, planned, snapshot, { batchSize: 1_000 })) {
    const doubtful = pairs.filter(({ before }) => before && (filtered || before.kind === "R")).map(({ key }) => key);
    const delivered = await lastDelivered(history, doubtful);
    const versions = await versionsById(history, [...delivered.values()]);
    yield pairs.map(({ key, before, after }) => ({
      key,
      wanted: after,
      assumed: before,
      given: versions.get(delivered.get(key) ?? 0) ?? (filtered ? null : undefined),
    }));
  }
}

export interface Reading {
  history: History;
  target: Target;
  snapshot: number;
  erased: ErasedKeys;
  signal: AbortSignal;
  /** The snapshot's versions. Those that the destination has a row for are taken out. */
  missing: IdSet;
}

export function duplicateInDestination({ layout }: Target, key: string): RowtrailError {
  const problem = `The destination has two rows with the key ${describeKeyIn(layout, key)}`;
  const advice = "Delete one of them there, or leave one out with the destination's query.";
  return new RowtrailError("DUPLICATE_KEY", `${problem}. ${advice}`);
}

/** Every row of the destination that isn't erased. */
export async function* seenKeys(reading: Reading): AsyncGenerator<Candidate[]> {
  const { history, target, snapshot, erased, signal, missing } = reading;
  yield* ahead(destinationRows(target, signal, { history, snapshot }), 2, async (batch) => {
    const unerased =
      erased.hmacs.size === 0 ? batch : batch.filter(({ key, otherKeys }) => !meetsErased(erased, key, otherKeys()));
    const present =
      target.formerKey &&
      (await keysAt(
        history,
        unerased.map(({ key }) => key),
        snapshot,
      ));
    const rows = present ? unerased.map((row) => ({ ...row, key: present.get(row.key) ?? row.key })) : unerased;
    const versions = await versionsByKey(
      history,
      rows.map(({ key }) => key),
      snapshot,
    );
    return rows.flatMap((seen) => {
      const wanted = versions.get(seen.key) ?? null;
      if (wanted ? missing.delete(wanted.id) : !seen.marked) return { key: seen.key, wanted, seen };
      if (seen.marked) return [];
      throw duplicateInDestination(target, seen.key);
    });
  });
}

/** The snapshot's rows that the destination lacks. */
export async function* missingKeys(history: History, missing: IdSet): AsyncGenerator<Candidate[]> {
  for (const ids of missing.batches(5_000)) {
    const versions = [...(await versionsById(history, ids)).values()];
    yield versions.flatMap((wanted) => (wanted.key === null ? [] : [{ key: wanted.key, wanted, seen: null }]));
  }
}
