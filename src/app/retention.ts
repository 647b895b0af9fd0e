// Each of these purges at once what is then past retention.

import { allOf } from "../base/index.js";
import {
  changeRetention,
  findSnapshot,
  membersOf,
  type Pipeline,
  pinSnapshots,
  type SnapshotId,
} from "../history/index.js";
import { applyRetention, groupSnapshotAt, requireTableSnapshots, tableSnapshots } from "../runs/index.js";
import { type Asker, permitted } from "./access.js";
import { storedPipeline } from "./names.js";

async function snapshotsOfGroup(
  { db }: Asker,
  group: Pipeline,
  number: number,
  pinning: boolean,
): Promise<SnapshotId[]> {
  const at = await groupSnapshotAt(db, group.id, number);
  if (pinning) return (await requireTableSnapshots(db, group.id, at)).flatMap(({ snapshot }) => snapshot ?? []);
  // Some tables may have been unpinned on their own, and purged.
  const tables = await tableSnapshots(db, group.id, at);
  const found = await allOf(tables.map(({ pipeline, number }) => findSnapshot(db, pipeline.id, { number })));
  return found.filter((snapshot) => snapshot !== undefined);
}

/** Pins a snapshot, or unpins it with a null label. A group's is those of all its tables. */
export async function labelSnapshot(
  caller: Asker,
  name: string,
  number: number,
  label: string | null,
): Promise<Pipeline> {
  const asker = permitted(caller, "OPERATE");
  const pipeline = await storedPipeline(asker, name);
  const snapshots = pipeline.isGroup
    ? await snapshotsOfGroup(asker, pipeline, number, label !== null)
    : [{ pipelineId: pipeline.id, number }];
  await pinSnapshots(asker.store.sql, snapshots, { label, by: asker.viewer.name });
  for (const { pipelineId } of snapshots) await applyRetention(asker.store, pipelineId);
  return pipeline;
}

/** What is left out stays as it is. A group's is set for each of its tables. */
export async function setRetention(
  caller: Asker,
  name: string,
  limits: { snapshots?: number; historyDays?: number | null },
): Promise<Pipeline> {
  const asker = permitted(caller, "ADMINISTER");
  const pipeline = await storedPipeline(asker, name);
  for (const { id } of [pipeline, ...(await membersOf(asker.db, pipeline.id))]) {
    await changeRetention(asker.store.sql, id, { ...limits, by: asker.viewer.name });
    await applyRetention(asker.store, id);
  }
  return pipeline;
}
