import { changedSnapshots, retainedSnapshots, type Snapshot } from "../../history/index.js";
import { changedGroupSnapshots, type ListedGroupSnapshot, retainedGroupSnapshots } from "../../runs/index.js";
import { keysetBatches } from "../../store/index.js";
import { storedPipeline } from "../names.js";
import { shownLabel } from "../notes.js";
import { flag, listing } from "./inputs.js";
import { batchSizeOf, listOf } from "./lists.js";
import { askingOn, defineCase } from "./use-case.js";

function factsOf(snapshot: Snapshot | ListedGroupSnapshot) {
  const { rowCount, stats, label } = snapshot;
  if ("tables" in snapshot) return { tables: snapshot.tables, rowCount, stats, label };
  const { connectorId, chunkCount, digest } = snapshot;
  return { connectorId, rowCount, chunkCount, stats, label, digest: digest.toString("hex") };
}

/** Newest first. With `changed`, purged snapshots are listed too, and each says whether it is one. */
export const askSnapshots = defineCase(
  { name: "snapshots", needs: "NOTHING", kind: "read", input: listing.extend({ changed: flag }) },
  async (call, { pipeline, changed, limit }) => {
    const stored = await storedPipeline(call, pipeline);
    const { id, isGroup } = stored;
    const [ofGroup, ofTable] = changed
      ? [changedGroupSnapshots, changedSnapshots]
      : [retainedGroupSnapshots, retainedSnapshots];
    type Listed = Snapshot | ListedGroupSnapshot;
    const read = (last: Listed | undefined, limit: number): Promise<Listed[]> =>
      (isGroup ? ofGroup : ofTable)(call.db, id, { before: last?.number, limit });
    const snapshots = listOf(keysetBatches(read, batchSizeOf(limit)), limit, (each) => ({
      number: each.number,
      createdAt: each.createdAt,
      run: each.runId,
      ...factsOf(each),
      label: shownLabel(askingOn(call, stored), each.label),
      ...(changed && { retained: !("retained" in each) || each.retained }),
    }));
    return { isGroup, snapshots };
  },
);
