// Copies a destination as it is found, before the first delivery.

import type { Destination } from "../../connectors/index.js";
import { assignSlots, type ErasedKeys, isErased, type Layout, rowEncoder, versionsByKey } from "../../history/index.js";
import { type Column, namesOf, ROW_KEY, ROW_KEY_COLUMNS, type TypedRow } from "../../rows/index.js";
import type { Lease } from "../../store/index.js";
import { findKeptRows, foundCopy } from "../copies/read.js";
import { type CopyWriter, duplicateCopy, startCopy } from "../copies/write.js";
import { firstDelivery } from "../deliveries.js";
import { markedBeyondQuery, type Target } from "../target.js";
import type { Wanted } from "./as-written.js";
import { readOptionsFor, type SeenRow, seenRows } from "./destination-rows.js";

/** Rows are compared exactly, in all columns that an update can write. */
export function ownLayout({ writer, neverUpdated, destination }: Target, columns: readonly Column[]): Layout {
  const names = namesOf(columns);
  const spelt = (name: string) =>
    names.includes(name) ? name : (names.find((each) => each.toLowerCase() === name.toLowerCase()) ?? name);
  const key = writer.key.map(spelt);
  const own = columns.filter(({ name }) => !ROW_KEY.includes(name));
  // Without a key there are no updates.
  const assigned = destination.assigned?.filter((name) => !namesOf(writer.columns).includes(name)) ?? [];
  const ignored = (writer.keyless ? namesOf(own) : [...neverUpdated, ...assigned].map(spelt)).filter(
    (name) => !key.includes(name),
  );
  return {
    firstSnapshot: 0,
    columns: assignSlots(writer.keyless ? [...own, ...ROW_KEY_COLUMNS] : columns, []),
    key: writer.keyless ? [...ROW_KEY] : key,
    rules: { trim: false, precision: null, ignored },
  };
}

/** Rows that didn't count as the pipeline's have a copy of their own, since a delivery can overwrite them too. */
export const asideIdentity = (identity: string) => `${identity} aside`;

export async function* setAside(
  signal: AbortSignal,
  target: Target,
  from: Pick<Destination, "read"> | undefined,
  wanted?: Wanted,
) {
  if (!from || !target.exists) return;
  const read = await from.read(readOptionsFor(target, signal));
  yield* seenRows(target, read, { marked: true, tolerant: true, signal, wanted });
}

function keeper(lease: Lease, target: Target, place: string, destination: string) {
  const start = (layout: Layout | null) =>
    startCopy(lease, { cause: "FOUND", place, destination, layout, deliveryId: null });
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
async function* hiddenRows(signal: AbortSignal, target: Target): AsyncGenerator<SeenRow[]> {
  const { config } = target;
  if (target.destination.marked) yield* setAside(signal, target, await markedBeyondQuery(target, signal));
  const steps = config.transformers.destination.filter(({ transformer }) => transformer !== "frames.filter");
  if (steps.length === config.transformers.destination.length) return;
  const unfiltered = { ...config, transformers: { ...config.transformers, destination: steps } };
  yield* setAside(signal, { ...target, config: unfiltered }, target.destination);
}

/** Copies the rows that a plan reads. `finish` gives the copies' ids. They are drafts until those are committed. */
export function foundKeeper(lease: Lease, target: Target, erased: ErasedKeys, { history, snapshot }: Wanted) {
  const { signal } = lease;
  const { name, destination } = target;
  const live = keeper(lease, target, name, destination.identity);
  const aside = keeper(lease, target, `soft-deleted and filtered rows of ${name}`, asideIdentity(destination.identity));
  const ids = () => [live.id(), aside.id()].filter((id) => id !== undefined);
  return {
    add: (seen: readonly SeenRow[]) => live.add(seen.filter(({ marked }) => !marked)),
    async finish(): Promise<number[]> {
      for await (const rows of setAside(signal, target, destination.marked)) {
        await aside.add(rows.filter(({ key, otherKeys }) => !isErased(erased, key, otherKeys())));
      }
      // The other hidden rows may be another pipeline's, whose erasures wouldn't reach this copy.
      for await (const rows of target.exists ? hiddenRows(signal, target) : []) {
        const coming = await versionsByKey(
          history,
          rows.map(({ key }) => key),
          snapshot,
        );
        for (const id of ids()) {
          const copied = await findKeptRows(lease.db, { id, pipelineId: lease.pipelineId }, [...coming.keys()]);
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
export async function inheritFound(lease: Lease, target: Target, former: string): Promise<number[]> {
  const { identity } = target.destination;
  const copy = await foundCopy(lease.db, lease.pipelineId, former);
  if (!copy) {
    const first = await firstDelivery(lease.db, lease.pipelineId, former);
    return first?.createsTable ? [await keeper(lease, target, target.name, identity).startEmpty()] : [];
  }
  const aside = await foundCopy(lease.db, lease.pipelineId, asideIdentity(former));
  return [
    await duplicateCopy(lease, copy, identity),
    ...(aside ? [await duplicateCopy(lease, aside, asideIdentity(identity))] : []),
  ];
}
