import { ahead, type IdSet, RowtrailError } from "../../base/index.js";
import {
  type Boundary,
  decodeRow,
  describeKeyIn,
  type ErasedKeys,
  type History,
  keysAt,
  layoutAt,
  loadData,
  meetsErased,
  pairsBetween,
  type Version,
  versionsAt,
  versionsById,
  versionsByKey,
} from "../../history/index.js";
import type { TypedRow } from "../../rows/index.js";
import { createHasher, eraOf, typedRowConverter } from "../../rows/index.js";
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
  /** Its restatements may be gone, so that other versions stand in for them. */
  purged: boolean;
}

export function duplicateInDestination({ layout, rekeying }: Target, key: string): RowtrailError {
  const problem = `The destination has two rows with the key ${describeKeyIn(layout, key)}`;
  const advice = "Delete one of them there, or leave one out with the destination's query.";
  const otherwise = rekeying ? " If the source has told them apart, deliver that under the former key first." : "";
  return new RowtrailError("DUPLICATE_KEY", `${problem}. ${advice}${otherwise}`);
}

/**
 * Going back to an earlier era, a row that didn't come from it is deleted under the key that it was delivered by. Only
 * that key leads to the row's history and its erasure.
 */
async function withLaterKeys({ history, target, snapshot }: Reading, candidates: Seen[]): Promise<Seen[]> {
  const { formerKey, layout, rules } = target;
  if (!formerKey || formerKey.era < (layout.era ?? 0)) return candidates;
  const later = candidates.map(({ seen }) => seen.otherKeys().find((key) => eraOf(key) === formerKey.era));
  const then = await keysAt(
    history,
    later.flatMap((key) => key ?? []),
    snapshot,
  );
  const [hasher, convert] = [createHasher(layout.columns, rules), typedRowConverter(layout.columns)];
  const result: Seen[] = [];
  for (const [at, candidate] of candidates.entries()) {
    const [{ wanted, seen }, key] = [candidate, later[at]];
    const isStranger = key !== undefined && then.get(key) !== candidate.key;
    const data = isStranger && wanted && (await loadData(history, [wanted]))(wanted);
    const isRight =
      wanted && data && hasher.same(convert(decodeRow(layoutAt(history, wanted.snapshot), data)), seen.cells);
    result.push(isStranger && !isRight ? { key, wanted: null, seen } : candidate);
  }
  return result;
}

type Seen = Candidate & { seen: SeenRow };

/** Every row of the destination that isn't erased. */
export async function* seenKeys(reading: Reading): AsyncGenerator<Candidate[]> {
  const { history, target, snapshot, erased, signal, missing, purged } = reading;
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
    const versions = await (purged ? versionsAt : versionsByKey)(
      history,
      rows.map(({ key }) => key),
      snapshot,
    );
    const candidates = rows.map((seen) => ({ key: seen.key, wanted: versions.get(seen.key) ?? null, seen }));
    return (await withLaterKeys(reading, candidates)).filter(({ key, wanted, seen }) => {
      if (wanted ? missing.delete(wanted.id) : !seen.marked) return true;
      if (seen.marked) return false;
      throw duplicateInDestination(target, key);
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
