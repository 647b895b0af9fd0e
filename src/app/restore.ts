import { previewRevert, type RevertedTable, requireRestorable, restore, revert } from "../audit/index.js";
import { type GivenMoment, numberAt, openHistory } from "../history/index.js";
import { groupSnapshotAt, type Run, tableRuns, type WorkOptions } from "../runs/index.js";
import { only } from "../store/index.js";
import { type Asker, deciderOf, permitted, whileAllowed } from "./access.js";
import { encodeKey, type GivenKey } from "./keys.js";
import { requireRunner, requireTable, storedPipeline, storedRun } from "./names.js";

/** Plans the destination, or some keys of it, back to a moment, as a held run. 0 is how it was found. */
export async function restoreSnapshot(
  caller: Asker,
  name: string,
  { at, ...given }: WorkOptions & { at: GivenMoment; keys?: GivenKey[] },
): Promise<Run> {
  const asker = permitted(caller, "ADMINISTER");
  const pipeline = await storedPipeline(asker, name);
  const runner = requireRunner(asker, pipeline);
  const { store, db } = asker;
  if (given.keys) await requireTable(asker, pipeline, "a key belongs to one table, so restore that table");
  const find = pipeline.isGroup ? groupSnapshotAt : numberAt;
  const request = {
    ...given,
    ...whileAllowed(asker, given),
    snapshot: typeof at === "number" ? at : await find(db, pipeline.id, at),
  };
  if (pipeline.isGroup) return restore(store, runner, { ...request, keys: undefined, ...deciderOf(asker) });
  const keyed = await requireRestorable(db, pipeline.id, request.snapshot);
  const history = await openHistory(db, pipeline.id);
  const keys = request.keys?.map((key) => encodeKey(history, key, keyed.number));
  const table = pipeline.groupId === null ? undefined : pipeline.id;
  const run = await restore(store, runner, { ...request, keys, table, ...deciderOf(asker) });
  return table === undefined ? run : only(await tableRuns(store.sql, run.id));
}

/** Plans to undo what a run delivered, as a held run: a pipeline's, a group's, or one table's part of that. */
export async function revertRun(caller: Asker, runId: string, options: WorkOptions): Promise<Run> {
  const asker = permitted(caller, "ADMINISTER");
  const { store } = asker;
  const { id, pipeline } = await storedRun(asker, runId);
  const run = await revert(store, requireRunner(asker, pipeline), {
    ...options,
    ...whileAllowed(asker, options),
    run: id,
    ...deciderOf(asker),
  });
  return pipeline.groupId === null ? run : only(await tableRuns(store.sql, run.id));
}

export async function previewRevertOf(
  caller: Asker,
  runId: string,
  options: WorkOptions & { examples: number },
): Promise<RevertedTable[]> {
  const asker = permitted(caller, "ADMINISTER");
  const { id, pipeline } = await storedRun(asker, runId);
  return previewRevert(asker.store, requireRunner(asker, pipeline), { ...options, run: id });
}
