import { requireRestorable, restore } from "../audit/index.js";
import { openHistory } from "../history/index.js";
import { type Run, tableRuns, type WorkOptions } from "../runs/index.js";
import { only } from "../store/index.js";
import { type Asker, requirePermission } from "./access.js";
import { encodeKey, type GivenKey } from "./keys.js";
import { requireRunner, requireTable, storedPipeline } from "./names.js";

/** Plans the destination, or some keys of it, back to a snapshot, as a held run. */
export async function restoreSnapshot(
  asker: Asker,
  name: string,
  request: WorkOptions & { snapshot: number; keys?: GivenKey[] },
): Promise<Run> {
  requirePermission(asker.viewer, "ADMINISTER");
  const pipeline = await storedPipeline(asker, name);
  const runner = requireRunner(asker, pipeline);
  const { store, db, viewer } = asker;
  if (request.keys) await requireTable(asker, pipeline, "a key belongs to one table, so restore that table");
  if (pipeline.isGroup) return restore(store, runner, { ...request, keys: undefined, by: viewer.name });
  const keyed = await requireRestorable(db, pipeline.id, request.snapshot);
  const history = await openHistory(db, pipeline.id);
  const keys = request.keys?.map((key) => encodeKey(history, key, keyed.number));
  const table = pipeline.groupId === null ? undefined : pipeline.id;
  const run = await restore(store, runner, { ...request, keys, table, by: viewer.name });
  return table === undefined ? run : only(await tableRuns(store.sql, run.id));
}
