// Snapshot 0: the destination as it was before the first delivery, in its own columns.

import { IdSet, RowtrailError } from "../../base/index.js";
import { type Destination, named } from "../../connectors/index.js";
import type { Disposition, GatedChange } from "../../gate/index.js";
import {
  assignSlots,
  bySize,
  decodeRow,
  type ErasedKeys,
  isErased,
  type Layout,
  rowEncoder,
  versionsByKey,
} from "../../history/index.js";
import {
  type Column,
  createHasher,
  namesOf,
  ROW_KEY,
  ROW_KEY_COLUMNS,
  type TypedRow,
  typedRowConverter,
} from "../../rows/index.js";
import type { RunContext } from "../../runs/index.js";
import type { Db, Lease } from "../../store/index.js";
import {
  type Copy,
  type CopyWriter,
  duplicateCopy,
  findKeptRows,
  foundCopy,
  type ListedRow,
  listKeptRows,
  loadKeptRows,
  startCopy,
} from "../copies.js";
import { firstDelivery } from "../deliveries.js";
import { rowOverhead } from "../documents/stored.js";
import { markedBeyondQuery, type Target } from "../target.js";
import type { Wanted } from "./as-written.js";
import { type Candidate, duplicateInDestination } from "./candidates.js";
import { destinationRows, readOptionsFor, type SeenRow, seenRows } from "./destination-rows.js";
import { firstTraits, type KeyPlanner } from "./key-planner.js";

/** Rows are compared exactly, in all columns that an update can write. */
function ownLayout({ writer, neverUpdated }: Target, columns: readonly Column[]): Layout {
  const names = namesOf(columns);
  const spelt = (name: string) =>
    names.includes(name) ? name : (names.find((each) => each.toLowerCase() === name.toLowerCase()) ?? name);
  const key = writer.key.map(spelt);
  const own = columns.filter(({ name }) => !ROW_KEY.includes(name));
  // Without a key there are no updates.
  const ignored = (writer.keyless ? namesOf(own) : neverUpdated.map(spelt)).filter((name) => !key.includes(name));
  return {
    firstSnapshot: 0,
    columns: assignSlots(writer.keyless ? [...own, ...ROW_KEY_COLUMNS] : columns, []),
    key: writer.keyless ? [...ROW_KEY] : key,
    rules: { trim: false, precision: null, ignored },
  };
}

/** Rows that didn't count as the pipeline's have a copy of their own, since a delivery can overwrite them too. */
const asideIdentity = (identity: string) => `${identity} aside`;

async function* setAside(
  { config, signal }: RunContext,
  target: Target,
  from: Pick<Destination, "read"> | undefined,
  wanted?: Wanted,
) {
  if (!from || !target.exists) return;
  const read = await from.read(readOptionsFor(target, signal));
  yield* seenRows(config, target, read, { marked: true, tolerant: true, signal, wanted });
}

function keeper(lease: Lease, target: Target, place: string, destination: string) {
  const start = (layout: Layout | null) =>
    startCopy(lease, { runId: null, cause: "FOUND", place, destination, layout, deliveryId: null });
  let copy: { writer: CopyWriter; encode(row: TypedRow): string } | undefined;
  async function add(rows: readonly SeenRow[]): Promise<void> {
    if (!rows[0]) return;
    if (!copy) {
      const layout = ownLayout(target, rows[0].own.columns);
      const encode = rowEncoder(layout.columns);
      copy = { writer: await start(layout), encode: ({ cells }) => encode(cells) };
    }
    const { writer, encode } = copy;
    await writer.add(rows.map(({ key, own }) => ({ key, data: encode(own) })));
  }
  return { add, id: () => copy?.writer.id, startEmpty: async () => (await start(null)).id };
}

/** Rows that a query or a filter hides from the plan, and that an insert with their key overwrites all the same. */
async function* hiddenRows(context: RunContext, target: Target): AsyncGenerator<SeenRow[]> {
  const { config, signal } = context;
  if (target.destination.marked) yield* setAside(context, target, await markedBeyondQuery(config, target, signal));
  const steps = config.transformers.destination.filter(({ transformer }) => transformer !== "frames.filter");
  if (steps.length === config.transformers.destination.length) return;
  const unfiltered = { ...config, transformers: { ...config.transformers, destination: steps } };
  yield* setAside({ ...context, config: unfiltered }, target, target.destination);
}

/** Copies the rows that a plan reads. `finish` gives the copies' ids. They are drafts until those are committed. */
export function foundKeeper(context: RunContext, target: Target, erased: ErasedKeys, { history, snapshot }: Wanted) {
  const { lease, store } = context;
  const { name, destination } = target;
  const live = keeper(lease, target, name, destination.identity);
  const aside = keeper(lease, target, `soft-deleted and filtered rows of ${name}`, asideIdentity(destination.identity));
  const ids = () => [live.id(), aside.id()].filter((id) => id !== undefined);
  return {
    add: (seen: readonly SeenRow[]) => live.add(seen.filter(({ marked }) => !marked)),
    async finish(): Promise<number[]> {
      for await (const rows of setAside(context, target, destination.marked)) {
        await aside.add(rows.filter(({ key }) => !isErased(erased, key)));
      }
      // The other hidden rows may be another pipeline's, whose erasures wouldn't reach this copy.
      for await (const rows of target.exists ? hiddenRows(context, target) : []) {
        const coming = await versionsByKey(
          history,
          rows.map(({ key }) => key),
          snapshot,
        );
        for (const id of ids()) {
          const copied = await findKeptRows(store.sql, { id, pipelineId: lease.pipelineId }, [...coming.keys()]);
          for (const { key } of copied) coming.delete(key ?? "");
        }
        await aside.add(rows.filter(({ key }) => coming.has(key)));
      }
      return live.id() === undefined ? [await live.startEmpty(), ...ids()] : ids();
    },
  };
}

/**
 * For the same rows under another identity, as after a query or the table's name was respelt: they were found when
 * they were first adopted. Gives drafts of those copies, or none if that isn't known.
 */
export async function inheritFound({ store, lease }: RunContext, target: Target, former: string): Promise<number[]> {
  const { identity } = target.destination;
  const copy = await foundCopy(store.sql, lease.pipelineId, former);
  if (!copy) {
    const first = await firstDelivery(store.sql, lease.pipelineId, former);
    return first?.createsTable ? [await keeper(lease, target, target.name, identity).startEmpty()] : [];
  }
  const aside = await foundCopy(store.sql, lease.pipelineId, asideIdentity(former));
  return [
    await duplicateCopy(lease, copy, identity),
    ...(aside ? [await duplicateCopy(lease, aside, asideIdentity(identity))] : []),
  ];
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
  const read = await target.destination.read(readOptionsFor({ ...target, whole: true }, signal));
  await read.close();
  const columns = read.stored ?? read.columns;
  const has = new Set(namesOf(columns));
  if (has.size === 0) return ownLayout(target, had ?? target.writer.columns);
  // A file's columns are only those that its rows have now.
  return ownLayout(target, had?.filter(({ name, native }) => !native || has.has(name)) ?? columns);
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
  context: RunContext,
  target: Target,
  { copy, layout, erased, wanted }: Finding,
): AsyncGenerator<Candidate[]> {
  const { store, config, lease, signal } = context;
  const { marked } = target.destination;
  const lacksMark = marked && !named(layout.columns, marked.column);
  const aside = lacksMark
    ? undefined
    : await foundCopy(store.sql, lease.pipelineId, asideIdentity(target.destination.identity));
  const [met, metAside] = [new IdSet(), new IdSet()];
  async function* withFound(from: Copy | undefined, listed: readonly ListedRow[], rows: readonly SeenRow[]) {
    const byKey = new Map(rows.map((row) => [row.key, row]));
    for (const batch of bySize(listed, ({ bytes }) => bytes)) {
      if (!from?.layout) return;
      const { layout } = from;
      yield (await loadKeptRows(store.sql, from.id, batch)).flatMap(({ key, data }): Candidate[] =>
        key === null ? [] : [{ key, wanted: null, seen: byKey.get(key) ?? null, found: decodeRow(layout, data) }],
      );
    }
  }
  const listedIn = async (from: Copy | undefined, rows: readonly SeenRow[]) =>
    from ? findKeptRows(store.sql, from, [...new Set(rows.map(({ key }) => key))]) : [];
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
    yield* withFound(copy, listed, rows);
    const others = without(rows, listed);
    const revived = await foundAside(others);
    yield* withFound(aside, revived, others);
    yield without(others, revived).map((seen) => ({ key: seen.key, wanted: null, seen }));
  }
  // A row may have been revived, and marked again.
  for await (const rows of aside ? setAside(context, target, marked, wanted) : []) {
    yield* withFound(aside, await foundAside(without(rows, await listedIn(copy, rows))), rows);
  }
  for await (const listed of copy ? listKeptRows(store.sql, copy.id) : []) {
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
