// Sets what a run delivered beside what the destination has now, and drafts what undoes it.

import { counted, IdSet, prefetched, quote, RowtrailError } from "../../base/index.js";
import {
  decodeRow,
  type ErasedKeys,
  isErased,
  keysAt,
  keysOfRows,
  layoutAt,
  loadData,
  namesIn,
  versionsById,
} from "../../history/index.js";
import { type ChangeKind, eraOf, keyEncoder, keyParts, namesOf, type Row, untaggedRow } from "../../rows/index.js";
import { bySize } from "../../store/index.js";
import { duplicateInDestination } from "../planner/candidates.js";
import type { SeenRow } from "../planner/destination-rows.js";
import { unvisited } from "../planner/draft.js";
import { revertPlanner, type Undoing } from "../planner/revert.js";
import type { Draft } from "../plans/drafts.js";
import {
  changedColumnsOf,
  lastDelivered,
  layoutOfGroup,
  loadEntryRows,
  type PlanEntry,
  planEntries,
} from "../plans/entries.js";
import type { PlanGroup } from "../plans/groups.js";
import type { KnownRow, RevertView } from "./view.js";

/** Each lot of rows that history doesn't carry across a change of key takes a read of the destination. */
const STRAYS_AT_A_TIME = 100_000;

export interface Reverting {
  view: RevertView;
  /** What the run delivered. It has one entry for a key, however many deliveries it took. */
  groups: readonly PlanGroup[];
  draft: Draft;
  erased: ErasedKeys;
  reason: string;
  signal: AbortSignal;
}

/** A delivered change, with its row's present key and what the destination has there. */
interface Match {
  key: string;
  entry: PlanEntry;
  /** The delete of the row that had this key before, if `entry` added one in its place under a former key. */
  replaced?: PlanEntry;
  seen: SeenRow | null;
}

/** The columns whose changes can't be undone, by name, and how many rows have no place under the present key. */
interface Left {
  dropped: Set<string>;
  keyed: Set<string>;
  rows: number;
}

/** The positions of the present key's columns among the plan's. */
function keyPlaces({ reading, target }: RevertView): number[] {
  const written = (name: string) => (target === reading ? name : (reading.writer.writtenName(name) ?? name));
  return reading.layout.key.map((name) => namesOf(target.layout.columns).indexOf(written(name)));
}

/** For each key, the id of the version that was last delivered for its row. */
async function lastGiven({ history, reading, target }: RevertView, keys: string[]): Promise<Map<string, number>> {
  if (target !== reading) return new Map();
  const chains = await keysOfRows(history, keys);
  const given = await lastDelivered(history, [...chains.values()].flat());
  return new Map(
    [...chains].flatMap(([key, chain]) => chain.flatMap((each) => given.get(each) ?? []).map((id) => [key, id])),
  );
}

function matchDrafter({ view, groups, draft, reason, signal }: Reverting, left: Left) {
  const { history, convert, hasher } = view;
  const { columns } = view.target.layout;
  const [plan, places] = [revertPlanner(view, reason), keyPlaces(view)];
  const byId = new Map(groups.map((group) => [group.id, group]));
  const positions = new Map(namesOf(columns).map((name, at) => [name, at]));
  const todays = new Map(groups.map((group) => [group.id, namesIn(layoutOfGroup(history, group).columns, columns)]));

  function changedBy(entry: PlanEntry): number[] {
    return changedColumnsOf(entry).flatMap((was) => {
      const name = todays.get(entry.groupId)?.get(was);
      const at = positions.get(name ?? "");
      if (name === undefined || at === undefined) left.dropped.add(was);
      else if (places.includes(at)) left.keyed.add(name);
      else return at;
      return [];
    });
  }

  /** A row from under an earlier key may have had other values in the present key's columns, or none. */
  function underKey({ key, entry }: Match, cells: Row): Row {
    if (key === entry.key) return cells;
    const parts = keyParts(key);
    const plain = untaggedRow(columns, cells);
    return cells.map((cell, at) => {
      const part = parts[places.indexOf(at)];
      return part === undefined || part === plain[at] ? cell : part;
    });
  }

  return async (matches: readonly Match[]): Promise<void> => {
    const given = await lastGiven(
      view,
      matches.flatMap(({ key, seen }) => (seen ? key : [])),
    );
    const ids = matches.flatMap(({ entry, replaced = entry }) =>
      [replaced.beforeVersion ?? [], entry.afterVersion ?? []].flat(),
    );
    const versions = await versionsById(history, [...ids, ...given.values()]);
    const latest = ({ key }: Match) => versions.get(given.get(key) ?? 0);
    for (const batch of bySize(matches, (match) => match.entry.bytes + (latest(match)?.bytes ?? 0))) {
      signal.throwIfAborted();
      const entries = batch.flatMap(({ entry, replaced }) => (replaced ? [entry, replaced] : entry));
      const rowsOf = await loadEntryRows(history, byId, entries);
      const dataOf = await loadData(history, batch.map(latest));
      const undoings = batch.map((match): Undoing => {
        const { key, entry, replaced, seen } = match;
        const { beforeVersion } = replaced ?? entry;
        const known = (cells: Row, id: number | null): KnownRow => ({
          cells: underKey(match, cells),
          version: versions.get(id ?? 0)?.key === key ? id : null,
        });
        const rows = { ...rowsOf(entry), ...(replaced && { before: rowsOf(replaced).before }) };
        if (!rows.before && byId.get(entry.groupId)?.kind !== "ADD") {
          const problem = "Some rows from before the run are no longer kept";
          throw new RowtrailError("PLAN_PRUNED", `${problem}. Restore a snapshot instead.`);
        }
        const after = rows.after && known(convert(rows.after), entry.afterVersion);
        const before = rows.before && known(convert(rows.before), beforeVersion);
        const [version, data] = [latest(match), dataOf(latest(match))];
        const last =
          version && data !== null && version.id !== entry.afterVersion
            ? known(convert(decodeRow(layoutAt(history, version.snapshot), data)), version.id)
            : null;
        const differing = hasher.differing(before?.cells ?? null, after?.cells ?? null);
        return {
          key,
          before: before && { ...before, read: beforeVersion === null },
          after: after?.cells ?? null,
          changed: replaced ? differing : changedBy(entry).filter((at) => differing.includes(at)),
          now: seen && view.present(seen, [last ?? [], after ?? []].flat()),
        };
      });
      await draft.write(
        undoings.flatMap((undoing) => plan(undoing) ?? []),
        [],
      );
    }
  };
}

/** The run's entries for some of the destination's rows, under whichever key their rows had then. */
async function matching({ view, groups }: Reverting, rows: readonly SeenRow[]): Promise<Match[]> {
  const chains = await keysOfRows(
    view.history,
    rows.map(({ key }) => key),
  );
  // A restore may have written by a former key, and given its rows present keys that history doesn't know.
  for (const row of groups[0]?.restore ? rows : []) chains.get(row.key)?.unshift(...row.otherKeys());
  const entries = new Map<string, PlanEntry>();
  const keys = [...chains.values()].flat();
  for await (const batch of planEntries(view.history, groups, { keys, batchSize: keys.length + 1 })) {
    for (const entry of batch) entries.set(entry.key, entry);
  }
  return rows.flatMap((seen) => {
    const found = chains.get(seen.key)?.flatMap((key) => entries.get(key) ?? []) ?? [];
    const ofKind = (kind: ChangeKind) =>
      found.findLast(({ groupId }) => groups.some((group) => group.id === groupId && group.kind === kind));
    const [added, replaced] = found.length > 1 ? [ofKind("ADD"), ofKind("DELETE")] : [];
    if (added && replaced?.key === seen.key) return [{ key: seen.key, entry: added, replaced, seen }];
    return found.slice(-1).map((entry) => ({ key: seen.key, entry, seen }));
  });
}

/** A soft-deleted row is gone, unless it arrived that way. */
async function* liveRows(view: RevertView): AsyncGenerator<SeenRow[]> {
  for await (const rows of view.rows()) {
    const arrived = await lastGiven(
      view,
      rows.flatMap(({ key, marked }) => (marked ? key : [])),
    );
    yield rows.filter(({ key, marked }) => !marked || arrived.has(key));
  }
}

/** The present keys of rows that history doesn't carry across a change of key, by their values. */
async function* keyedByValues({ view, groups }: Reverting, entries: PlanEntry[]) {
  const { columns } = view.target.layout;
  const names = keyPlaces(view).map((at) => columns[at]?.name ?? "");
  const byId = new Map(groups.map((group) => [group.id, group]));
  const keyOf = columns.some(({ name }) => names.includes(name)) && keyEncoder(columns, names, view.reading.layout.era);
  for (const batch of bySize(entries, ({ bytes }) => bytes)) {
    const rowsOf = await loadEntryRows(view.history, byId, batch);
    for (const entry of batch) {
      const { before, after } = rowsOf(entry);
      const row = after ?? before;
      const cells = row && view.convert(row);
      const whole = cells && keyPlaces(view).every((at) => (cells[at] ?? null) !== null);
      yield { entry, key: keyOf && whole ? keyOf(cells) : undefined, needed: before !== null };
    }
  }
}

function warningsFor({ dropped, keyed, rows }: Left): string[] {
  return [
    ...[...dropped].map((name) => `The column ${quote(name)} has been dropped since, so it keeps what the run wrote`),
    ...[...keyed].map((name) => `The column ${quote(name)} is part of the key now, so it keeps what the run wrote`),
    ...(rows > 0
      ? [`It leaves out ${counted(rows, "row")} whose value for the present key is missing, or is another row's`]
      : []),
  ];
}

/** Drafts the changes that undo a run's. Returns what it must leave as it is, in words. */
export async function draftRevert(reverting: Reverting): Promise<string[]> {
  const { view, groups, erased } = reverting;
  const { history, reading } = view;
  const left: Left = { dropped: new Set(), keyed: new Set(), rows: 0 };
  const [write, visited] = [matchDrafter(reverting, left), new IdSet()];
  if (reading.exists) await reading.destination.check(reading.shape, reverting.signal);

  for await (const rows of prefetched(liveRows(view))) {
    const matches = (await matching(reverting, rows)).filter(({ key, entry, replaced = entry, seen }) => {
      const first = !visited.has(entry.id);
      if (!first && !seen?.marked && key === entry.key) throw duplicateInDestination(reading, key);
      for (const { id } of [entry, replaced]) visited.add(id);
      return first;
    });
    await write(matches);
  }

  const strays = new Map<string, PlanEntry>();
  async function writeStrays(): Promise<void> {
    for await (const rows of strays.size > 0 ? liveRows(view) : []) {
      const matches = rows.flatMap((seen) => {
        const entry = strays.get(seen.key);
        return entry && strays.delete(seen.key) ? [{ key: seen.key, entry, seen }] : [];
      });
      await writeUnlessTaken(matches);
    }
    await writeUnlessTaken([...strays].map(([key, entry]) => ({ key, entry, seen: null })));
    strays.clear();
  }
  async function writeUnlessTaken(matches: Match[]): Promise<void> {
    for (let at = 0; at < matches.length; at += 5_000) {
      const batch = matches.slice(at, at + 5_000);
      const taken = new Set<string>();
      for await (const entries of planEntries(history, reverting.draft.groups, { keys: batch.map(({ key }) => key) })) {
        for (const { key } of entries) taken.add(key);
      }
      left.rows += taken.size;
      await write(batch.filter(({ key }) => !taken.has(key)));
    }
  }

  const isPresent = (key: string | undefined): key is string =>
    key !== undefined && eraOf(key) === (reading.layout.era ?? 0);
  const presentKeys = (entries: PlanEntry[]) =>
    keysAt(
      history,
      entries.map(({ key }) => key),
      view.snapshot,
    );
  for await (const entries of unvisited({ history, visited }, groups)) {
    const keys = await presentKeys(entries);
    const gone = entries.flatMap((entry) => {
      const key = keys.get(entry.key);
      return isPresent(key) ? [{ key, entry, seen: null }] : [];
    });
    for (const { entry } of gone) visited.add(entry.id);
    await write(gone);
  }
  for await (const entries of history.layouts.at(-1)?.era ? unvisited({ history, visited }, groups) : []) {
    for await (const { entry, key, needed } of keyedByValues(reverting, entries)) {
      if (key !== undefined && isErased(erased, key)) continue;
      if (key !== undefined && !strays.has(key)) strays.set(key, entry);
      else if (needed) left.rows++;
    }
    if (strays.size >= STRAYS_AT_A_TIME) await writeStrays();
  }
  await writeStrays();
  return warningsFor(left);
}
