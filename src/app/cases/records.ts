// A pipeline's runs, snapshots and copies, newest first.
import * as z from "zod";
import { type CountedCopy, findCopy, keptRowJson, keptRows, listCopies } from "../../delivery/index.js";
import { changedSnapshots, retainedSnapshots, type Snapshot } from "../../history/index.js";
import { stringifyJson } from "../../rows/index.js";
import {
  changedGroupSnapshots,
  type ListedGroupSnapshot,
  listRuns,
  RUN_STATUSES,
  type Run,
  restoredBy,
  retainedGroupSnapshots,
} from "../../runs/index.js";
import { keysetBatches } from "../../store/index.js";
import { storedPipeline, storedTable } from "../names.js";
import { shownError, shownLabel } from "../notes.js";
import { count, flag, limit, text } from "./inputs.js";
import { batchSizeOf, listOf } from "./lists.js";
import { askingOn, defineCase, WithNextStep } from "./use-case.js";

const listing = z.object({ pipeline: text, limit });

export const askRuns = defineCase(
  { name: "runs", needs: "NOTHING", kind: "read", input: listing.extend({ status: z.enum(RUN_STATUSES).optional() }) },
  async (call, input) => {
    const pipeline = await storedPipeline(call, input.pipeline);
    const asker = askingOn(call, pipeline);
    const read = (last: Run | undefined, limit: number) =>
      listRuns(call.db, pipeline.id, { status: input.status, before: last?.sequence, limit });
    return listOf(keysetBatches(read, batchSizeOf(input.limit)), input.limit, (run) => {
      const { status, triggeredBy, queuedAt, startedAt, finishedAt, snapshot, revertedRun, stats, supersededBy } = run;
      const goal = { snapshot, restoredSnapshot: restoredBy(run), revertedRun };
      const ending = { stats, supersededBy, error: run.error && shownError(asker, run.error) };
      const waitingFor = status === "RUNNING" ? run.progress?.waitingFor : undefined;
      return { run: run.id, status, triggeredBy, queuedAt, startedAt, finishedAt, ...goal, ...ending, waitingFor };
    });
  },
);

function factsOf(snapshot: Snapshot | ListedGroupSnapshot) {
  const { rowCount, stats, label } = snapshot;
  if ("tables" in snapshot) return { tables: snapshot.tables, rowCount, stats, label };
  const { connectorId, chunkCount, digest } = snapshot;
  return { connectorId, rowCount, chunkCount, stats, label, digest: digest.toString("hex") };
}

/** With `changed`, purged snapshots are listed too, and each says whether it is one. */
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

export const askCopies = defineCase(
  { name: "copies", needs: "NOTHING", kind: "read", input: listing },
  async (call, input) => {
    const pipeline = await storedTable(call, input.pipeline);
    const read = (last: CountedCopy | undefined, limit: number) =>
      listCopies(call.db, pipeline.id, { before: last?.id, limit });
    const shown = ({ id, keptAt, runId, cause, place, rows }: CountedCopy) => ({
      copy: id,
      keptAt,
      run: runId,
      cause,
      table: place,
      rows,
    });
    return listOf(keysetBatches(read, batchSizeOf(input.limit)), input.limit, shown);
  },
);

/** Each row as JSON. */
export const askCopy = defineCase(
  { name: "copy", needs: "READ_ROWS", kind: "read", input: z.object({ pipeline: text, copy: count }) },
  async (call, { pipeline, copy: id }) => {
    const copy = await findCopy(call.db, (await storedTable(call, pipeline)).id, id);
    if (!copy)
      throw new WithNextStep("COPY_NOT_FOUND", `There is no copy ${id}. List them with:`, ["copies", pipeline]);
    return listOf(keptRows(call.db, copy.id), undefined, ({ data }) => stringifyJson(keptRowJson(copy, data)));
  },
);
