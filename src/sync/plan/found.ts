// Snapshot 0: the destination as it was before the first delivery, in its own columns.

import type { Disposition, GatedChange } from "../../gate/rules.js";
import {
  type Copy,
  type CopyWriter,
  findKeptRows,
  foundCopy,
  type ListedRow,
  listKeptRows,
  loadKeptRows,
  startCopy,
} from "../../log/copies.js";
import { firstDelivery } from "../../log/deliveries.js";
import { rowOverhead } from "../../log/diff-documents.js";
import { type ErasedKeys, isErased } from "../../log/erasures.js";
import { IdSet } from "../../log/id-set.js";
import { assignSlots, decodeRow, type Layout, rowEncoder } from "../../log/layouts.js";
import type { Lease } from "../../log/leases.js";
import type { Db } from "../../log/store.js";
import { bySize } from "../../log/versions.js";
import { createHasher } from "../../rows/canonical.js";
import type { TypedRow } from "../../rows/changes.js";
import { type Column, namesOf } from "../../rows/columns.js";
import { RowtrailError } from "../../rows/errors.js";
import { typedRowConverter } from "../../rows/values.js";
import type { RunContext } from "../context.js";
import type { Target } from "../target.js";
import type { Wanted } from "./as-written.js";
import { type Candidate, duplicateInDestination } from "./candidates.js";
import { destinationRows, readOptionsFor, type SeenRow } from "./destination-rows.js";
import { firstFate, type KeyPlanner } from "./key-planner.js";

/** Rows are compared exactly, in all columns that an update can write. */
function ownLayout({ writer, neverUpdated }: Target, columns: readonly Column[]): Layout {
  const names = namesOf(columns);
  const spelt = (name: string) =>
    names.includes(name) ? name : (names.find((each) => each.toLowerCase() === name.toLowerCase()) ?? name);
  const key = writer.key.map(spelt);
  const ignored = neverUpdated.map(spelt).filter((name) => !key.includes(name));
  return { firstSnapshot: 0, columns: assignSlots(columns, []), key, rules: { trim: false, precision: null, ignored } };
}

/** Copies the rows that a plan reads. `finish` gives the copy's id. It is a draft until that is committed. */
export function foundKeeper(lease: Lease, target: Target) {
  const start = (layout: Layout | null) =>
    startCopy(lease, {
      runId: null,
      cause: "FOUND",
      place: target.name,
      destination: target.destination.identity,
      layout,
      deliveryId: null,
    });
  let copy: { writer: CopyWriter; encode(row: TypedRow): string } | undefined;
  return {
    async add(seen: readonly SeenRow[]): Promise<void> {
      const rows = seen.filter(({ marked }) => !marked);
      if (!rows[0]) return;
      if (!copy) {
        const layout = ownLayout(target, rows[0].own.columns);
        const encode = rowEncoder(layout.columns);
        copy = { writer: await start(layout), encode: ({ cells }) => encode(cells) };
      }
      const { writer, encode } = copy;
      await writer.add(rows.map(({ key, own }) => ({ key, data: encode(own) })));
    },
    finish: async () => (copy?.writer ?? (await start(null))).id,
  };
}

/** The copy to go back to. Undefined if there was no table. */
export async function requireFound(db: Db, pipelineId: number, { destination }: Target): Promise<Copy | undefined> {
  const copy = await foundCopy(db, pipelineId, destination.identity);
  const first = await firstDelivery(db, pipelineId, destination.identity);
  if (copy || first?.createsTable) return copy;
  const why = first
    ? "Rowtrail 1.0.0 made the first delivery to this destination, and kept no copy of what was there."
    : "Nothing has been delivered to this destination, so it is as it was found.";
  throw new RowtrailError("SNAPSHOT_NOT_FOUND", `${why} Restore a later snapshot.`);
}

/** The columns that the destination had and still has. One that came later keeps its values. */
export async function foundLayout({ signal }: RunContext, target: Target, copy: Copy | undefined): Promise<Layout> {
  const had = copy?.layout?.columns;
  if (!target.exists) return ownLayout(target, had ?? target.writer.columns);
  const read = await target.destination.read(readOptionsFor(target, signal));
  await read.close();
  const has = new Set(namesOf(read.columns));
  if (has.size === 0) return ownLayout(target, had ?? target.writer.columns);
  // A file's columns are only those that its rows have now.
  return ownLayout(target, had?.filter(({ name, native }) => !native || has.has(name)) ?? read.columns);
}

/** Every key that the destination has or had. */
export async function* foundCandidates(
  { store, config, signal }: RunContext,
  target: Target,
  copy: Copy | undefined,
  erased: ErasedKeys,
  wanted: Wanted,
): AsyncGenerator<Candidate[]> {
  const met = new IdSet();
  async function* withFound(listed: readonly ListedRow[], seenOf: (key: string) => SeenRow | null) {
    for (const batch of bySize(listed, ({ bytes }) => bytes)) {
      if (!copy?.layout) return;
      const { layout } = copy;
      yield (await loadKeptRows(store.sql, copy.id, batch)).flatMap(({ key, data }): Candidate[] =>
        key === null ? [] : [{ key, wanted: null, seen: seenOf(key), found: decodeRow(layout, data) }],
      );
    }
  }
  for await (const batch of target.exists ? destinationRows(config, target, signal, wanted) : []) {
    const rows = batch.filter(({ key, marked }) => !marked && !isErased(erased, key));
    const listed = copy
      ? await findKeptRows(
          store.sql,
          copy,
          rows.map(({ key }) => key),
        )
      : [];
    for (const { number, key } of listed) {
      if (met.has(number)) throw duplicateInDestination(target, key ?? "");
      met.add(number);
    }
    const [byKey, had] = [new Map(rows.map((row) => [row.key, row])), new Set(listed.map(({ key }) => key))];
    yield* withFound(listed, (key) => byKey.get(key) ?? null);
    yield rows.filter(({ key }) => !had.has(key)).map((seen) => ({ key: seen.key, wanted: null, seen }));
  }
  for await (const listed of copy ? listKeptRows(store.sql, copy.id) : []) {
    yield* withFound(
      listed.filter(({ number }) => !met.has(number)),
      () => null,
    );
  }
}

/** Decides what one key needs to be as it was found. */
export function foundPlanner(layout: Layout, judge: (change: GatedChange) => Disposition): KeyPlanner {
  const hasher = createHasher(layout.columns, layout.rules);
  const [convert, encode] = [typedRowConverter(layout.columns), rowEncoder(layout.columns)];
  const cellsOf = (row: TypedRow | null | undefined) => (row ? convert(row) : null);
  const overhead = rowOverhead(layout.columns);
  return ({ key, seen, found }, open) => {
    const [from, to, shown] = [cellsOf(seen?.own), cellsOf(found), cellsOf(open?.before)];
    if (from && to && hasher.same(from, to)) return "none";
    if (open && (from && shown ? hasher.same(from, shown) : from === shown)) return "unchanged";
    const kind = from ? (to ? "UPDATE" : "DELETE") : "ADD";
    const [beforeData, afterData] = [from && encode(from), to && encode(to)];
    const bytesOf = (data: string | null) => (data === null ? 0 : Buffer.byteLength(data) + overhead);
    return {
      fate: firstFate(kind, judge({ kind, fields: [] })),
      key,
      bytes: bytesOf(beforeData) + bytesOf(afterData),
      beforeVersion: null,
      beforeData,
      afterVersion: null,
      afterData,
      columns: kind === "UPDATE" ? hasher.differing(from, to).map((at) => layout.columns[at]?.name ?? "") : null,
    };
  };
}
