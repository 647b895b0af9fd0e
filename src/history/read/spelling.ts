// What a file's cells mean where only the stored rows can tell.

import { quote, RowtrailError } from "../../base/index.js";
import { measurePadding, type NotedColumn } from "../../connectors/index.js";
import { type Cell, fits, withoutTrailingZeros } from "../../rows/index.js";
import { bySize } from "../../store/index.js";
import { chunkContents, type SnapshotId } from "../chunks.js";
import type { History } from "../history.js";
import { slotsOf } from "../layouts.js";
import { loadData, versionsById } from "../versions.js";
import type { SourceRead } from "./source.js";

const BATCH = 5_000;

/** The stored rows of a sealed or a staged snapshot, by slot. `most` limits those of each chunk. */
async function* storedRows(history: History, snapshot: SnapshotId, most = Infinity): AsyncGenerator<Cell[][]> {
  for await (const { ids } of chunkContents(history.db, snapshot, { limit: 1 })) {
    for (let at = 0; at < ids.length; at += BATCH) {
      const versions = await versionsById(history, ids.slice(at, at + Math.min(most, BATCH)));
      for (const group of bySize([...versions.values()], ({ bytes }) => bytes)) {
        const dataOf = await loadData(history, group);
        yield group.map((version) => slotsOf(dataOf(version) ?? "[]"));
      }
    }
  }
}

const numbersIn = (rows: Cell[][], slot: number) =>
  rows.flatMap((row) => (fits("decimal", row[slot] ?? "") ? (row[slot] ?? []) : []));

/** Release 1.0 stored the key `7.0` as it came, and left no note of whether it had. Its first rows tell. */
export async function withKeySpelling(history: History, columns: readonly NotedColumn[]): Promise<NotedColumn[]> {
  const layout = history.layouts.at(-1);
  const slotOf = ({ name, type, inferred, padded }: NotedColumn) =>
    inferred && type === "integer" && padded === undefined && layout?.key.includes(name)
      ? layout.columns.find((column) => column.name === name)?.slot
      : undefined;
  if (columns.every((column) => slotOf(column) === undefined)) return [...columns];
  const newest = { pipelineId: history.pipelineId, number: history.newest.number };
  const { value: rows = [] } = await storedRows(history, newest, 100).next();
  return columns.map((column) => {
    const slot = slotOf(column);
    return slot === undefined || measurePadding(numbersIn(rows, slot)).mostlyPadded()
      ? column
      : { ...column, padded: false };
  });
}

/** `10.1` and `10.10` have one hash. In a column whose type is a guess, that is right only if a re-save explains it. */
export interface Respellings {
  /** Takes a restated row's stored text in the last snapshot and in the next. An update is delivered as it is written. */
  see(before: string, after: string): void;
  /**
   * Throws if a number was respelt, and its column in the staged snapshot isn't in one format. The versions through
   * `reusedThrough` are an interrupted attempt's, and haven't been seen.
   */
  check(staged: SnapshotId, reusedThrough?: number): Promise<void>;
}

export function watchRespellings(history: History, { read, layout }: SourceRead): Respellings {
  const noted: NotedColumn[] = read.columns;
  const previous = history.layouts.at(-1)?.columns ?? [];
  const watched = layout.columns.filter(
    ({ name, type, inferred, slot }, at) =>
      inferred &&
      type === "decimal" &&
      noted[at]?.fromCells &&
      !layout.rules.ignored.includes(name) &&
      previous.some((column) => column.slot === slot),
  );
  const respelt = new Map<number, { name: string; was: string; is: string }>();

  function see(before: string, after: string): void {
    if (respelt.size === watched.length) return;
    const [old, now] = [slotsOf(before), slotsOf(after)];
    for (const { name, slot } of watched) {
      const [was, is] = [old[slot], now[slot]];
      if (!was || !is || was === is || respelt.has(slot) || withoutTrailingZeros(was) !== withoutTrailingZeros(is))
        continue;
      if (fits("decimal", was) && fits("decimal", is)) respelt.set(slot, { name, was, is });
    }
  }

  async function seeStaged(lastVersion: number): Promise<void> {
    for (let after = history.newest.lastVersion; after < lastVersion && watched.length > 0; after += BATCH) {
      const ids = Array.from({ length: Math.min(BATCH, lastVersion - after) }, (_, at) => after + at + 1);
      const versions = [...(await versionsById(history, ids)).values()].filter(({ kind }) => kind === "R");
      const olds = await versionsById(
        history,
        versions.flatMap(({ previousId }) => previousId ?? []),
      );
      const pairs = versions.map((version) => [olds.get(version.previousId ?? 0), version] as const);
      for (const group of bySize(pairs, ([old, now]) => (old?.bytes ?? 0) + now.bytes)) {
        const dataOf = await loadData(history, group.flat());
        for (const [old, now] of group) see(dataOf(old) ?? "[]", dataOf(now) ?? "[]");
      }
    }
  }

  async function check(staged: SnapshotId, reusedThrough = 0): Promise<void> {
    await seeStaged(reusedThrough);
    if (respelt.size === 0) return;
    const columns = [...respelt].map(([slot, found]) => ({ ...found, slot, padding: measurePadding() }));
    for await (const rows of storedRows(history, staged)) {
      for (const { name, was, is, slot, padding } of columns) {
        numbersIn(rows, slot).forEach(padding.add);
        if (!padding.isUneven()) continue;
        throw new RowtrailError(
          "AMBIGUOUS_VALUE",
          `${read.place}: ${quote(was)} has become ${quote(is)} in the column ${quote(name)}, and its other values weren't rewritten alike. ` +
            "Is the column text, such as versions, or a number? Declare it under columns, as text or as decimal.",
        );
      }
    }
  }

  return { see, check };
}
