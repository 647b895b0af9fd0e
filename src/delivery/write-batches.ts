import { ahead, within } from "../base/index.js";
import type { WriteBatch } from "../connectors/index.js";
import type { History } from "../history/index.js";
import { describeKeyIn } from "../history/index.js";
import { typedRowConverter } from "../rows/index.js";
import { bySize, explainStoreError } from "../store/index.js";
import { loadEntryRows, type PlanEntry, planEntries } from "./plans/entries.js";
import type { PlanGroup } from "./plans/groups.js";
import type { Target } from "./target.js";
import { lacksKey } from "./target.js";
import { createWriter } from "./writer.js";

/** Few enough that their strings are gone by the next collection, instead of being copied by it. */
const BATCH_ROWS = 2_000;

async function* entriesOf(history: History, groups: readonly PlanGroup[], unreplaced: boolean) {
  const filter = { batchSize: BATCH_ROWS, largestBatch: BATCH_ROWS, unreplaced };
  for (const group of groups) {
    for await (const entries of planEntries(history, [group], filter)) yield* bySize(entries, ({ bytes }) => bytes);
  }
}

interface Options {
  /** Leave out what a draft plan replaces. */
  unreplaced?: boolean;
  /** Told each entry's share of a batch, before that is given. */
  onEntry?(entry: PlanEntry, group: PlanGroup, own: WriteBatch): void;
}

/** What the destination is given for some groups' changes. */
export async function* writeBatches(
  history: History,
  target: Target,
  groups: readonly PlanGroup[],
  { unreplaced = false, onEntry }: Options = {},
): AsyncGenerator<WriteBatch> {
  const { layout, destination, transformers } = target;
  const lacks = lacksKey(target);
  const writer = await createWriter({ transformers }, destination, layout);
  const convert = typedRowConverter(layout.columns);
  const byId = new Map(groups.map((group) => [group.id, group]));
  const needed = (entry: PlanEntry) =>
    entry.afterVersion === null || writer.addressCanChange ? entry : { ...entry, beforeVersion: null, seen: false };
  async function load(batch: PlanEntry[]) {
    const entries = batch.map(needed);
    return { entries, rowsOf: await loadEntryRows(history, byId, entries) };
  }
  try {
    for await (const { entries, rowsOf } of ahead(entriesOf(history, groups, unreplaced), 2, load)) {
      const batch: Required<WriteBatch> = { upserts: [], deletes: [], added: 0 };
      for (const entry of entries) {
        const { before, after } = rowsOf(entry);
        // Without its after, an update would be taken for a delete.
        if (entry.afterVersion !== null && !after) throw new Error(`version ${entry.afterVersion} of a plan is gone`);
        const [upserts, deletes] = [batch.upserts.length, batch.deletes.length];
        try {
          // A row that lacks the key has been dealt with by its former one.
          const was = before && convert(before);
          writer.add(batch, was && lacks(was) ? null : was, after && convert(after));
        } catch (error) {
          throw within(`Writing the key ${describeKeyIn(layout, entry.key)}`, error);
        }
        const group = byId.get(entry.groupId);
        const added = group?.kind === "ADD" || batch.deletes.length > deletes ? batch.upserts.length - upserts : 0;
        batch.added += added;
        if (group)
          onEntry?.(entry, group, {
            upserts: batch.upserts.slice(upserts),
            deletes: batch.deletes.slice(deletes),
            added,
          });
      }
      yield batch;
    }
  } catch (error) {
    // The connector would take a failure of the store for one of its own.
    throw explainStoreError(error);
  }
}
