// Snapshot 0: the destination as it was before the first delivery, in its own columns.

import { IdSet, RowtrailError } from "../../base/index.js";
import { named } from "../../connectors/index.js";
import type { Disposition, GatedChange } from "../../gate/index.js";
import { decodeRow, type ErasedKeys, isErased, type Layout, rowEncoder, rowOverhead } from "../../history/index.js";
import {
  type Column,
  createHasher,
  eraOf,
  isTagged,
  namesOf,
  type TypedRow,
  typedRowConverter,
} from "../../rows/index.js";
import { bySize, type Db, type Lease } from "../../store/index.js";
import { type Copy, findKeptRows, foundCopy, type ListedRow, listKeptRows, loadKeptRows } from "../copies/read.js";
import { firstDelivery } from "../deliveries.js";
import type { Target } from "../target.js";
import type { Wanted } from "./as-written.js";
import { type Candidate, duplicateInDestination } from "./candidates.js";
import { destinationRows, readOptionsFor, type SeenRow } from "./destination-rows.js";
import { asideIdentity, ownLayout, setAside } from "./keep-found.js";
import { firstTraits, type KeyPlanner } from "./key-planner.js";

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

/** Files and collections have only the columns that their rows have now. */
export const isInCatalog = (column: Column) => column.native !== undefined && !isTagged(column);

/** The columns that the destination had and still has. One that came later keeps its values. */
export async function foundLayout(signal: AbortSignal, target: Target, copy: Copy | undefined): Promise<Layout> {
  const had = copy?.layout?.columns;
  if (!target.exists) return ownLayout(target, had ?? target.writer.columns);
  const read = await target.destination.read(readOptionsFor({ ...target, whole: true }, signal));
  await read.close();
  const columns = read.stored ?? read.columns;
  const has = new Set(namesOf(columns));
  if (has.size === 0) return ownLayout(target, had ?? target.writer.columns);
  return ownLayout(target, had?.filter((column) => !isInCatalog(column) || has.has(column.name)) ?? columns);
}

interface Finding {
  copy: Copy | undefined;
  /** The columns that are put back. */
  layout: Layout;
  erased: ErasedKeys;
  wanted: Wanted;
}

/** Every key that the destination has or had. */
export async function* foundCandidates(
  lease: Lease,
  target: Target,
  { copy, layout, erased, wanted }: Finding,
): AsyncGenerator<Candidate[]> {
  const { signal } = lease;
  const { marked } = target.destination;
  const lacksMark = marked && !named(layout.columns, marked.column);
  const aside = lacksMark
    ? undefined
    : await foundCopy(lease.db, lease.pipelineId, asideIdentity(target.destination.identity));
  // The pipeline may have had another key when the copy was made.
  const { value: [sample] = [] } =
    copy && target.formerKey ? await listKeptRows(lease.db, copy.id, { batchSize: 1 }).next() : {};
  const asKeyedThen = (row: SeenRow) => ({
    ...row,
    key: (sample && row.otherKeys().find((key) => eraOf(key) === eraOf(sample.key ?? ""))) ?? row.key,
  });
  const [met, metAside] = [new IdSet(), new IdSet()];
  async function* withFound(from: Copy | undefined, listed: readonly ListedRow[], rows: readonly SeenRow[]) {
    const byKey = new Map(rows.map((row) => [row.key, row]));
    for (const batch of bySize(listed, ({ bytes }) => bytes)) {
      if (!from?.layout) return;
      const { layout } = from;
      yield (await loadKeptRows(lease.db, from.id, batch)).flatMap(({ key, data }): Candidate[] =>
        key === null ? [] : [{ key, wanted: null, seen: byKey.get(key) ?? null, found: decodeRow(layout, data) }],
      );
    }
  }
  const listedIn = async (from: Copy | undefined, rows: readonly SeenRow[]) =>
    from ? findKeptRows(lease.db, from, [...new Set(rows.map(({ key }) => key))]) : [];
  function without(rows: readonly SeenRow[], listed: readonly ListedRow[]): SeenRow[] {
    const keys = new Set(listed.map(({ key }) => key));
    return rows.filter(({ key }) => !keys.has(key));
  }
  /** Several marked rows can have one key, and then nothing says which is which. */
  async function foundAside(rows: readonly SeenRow[]): Promise<ListedRow[]> {
    const byKey = new Map<string | null, ListedRow[]>();
    for (const row of await listedIn(aside, rows)) byKey.set(row.key, byKey.has(row.key) ? [] : [row]);
    const listed = [...byKey.values()].flat().filter(({ number }) => !metAside.has(number));
    for (const { number } of listed) metAside.add(number);
    return listed;
  }
  for await (const batch of target.exists ? destinationRows(target, signal, wanted) : []) {
    const rows = batch
      .filter(({ key, marked, otherKeys }) => !marked && !isErased(erased, key, otherKeys()))
      .map(asKeyedThen);
    const listed = copy
      ? await findKeptRows(
          lease.db,
          copy,
          rows.map(({ key }) => key),
        )
      : [];
    for (const { number, key } of listed) {
      if (met.has(number)) throw duplicateInDestination(target, key ?? "");
      met.add(number);
    }
    yield* withFound(copy, listed, rows);
    const others = without(rows, listed);
    const revived = await foundAside(others);
    yield* withFound(aside, revived, others);
    yield without(others, revived).map((seen) => ({ key: seen.key, wanted: null, seen }));
  }
  // A row may have been revived, and marked again.
  for await (const rows of aside ? setAside(signal, target, marked, wanted) : []) {
    yield* withFound(aside, await foundAside(without(rows, await listedIn(copy, rows))), rows);
  }
  for await (const listed of copy ? listKeptRows(lease.db, copy.id) : []) {
    yield* withFound(
      copy,
      listed.filter(({ number }) => !met.has(number)),
      [],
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
      traits: firstTraits(kind, judge({ kind, fields: [] })),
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
