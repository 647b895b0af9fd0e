// Planning the destination back: to a moment, or to before a run.
import * as z from "zod";
import { codeOf } from "../../base/index.js";
import { countIn, groupsOfRun, plannedChanges, selectGroups } from "../../delivery/index.js";
import { openHistory, readPipeline } from "../../history/index.js";
import { pipelineError, type Run, tableRuns } from "../../runs/index.js";
import type { Db } from "../../store/index.js";
import { runnerNamed, storedRun } from "../names.js";
import { restoreSnapshot, revertRun } from "../restore.js";
import { limit, moment, text, texts } from "./inputs.js";
import { batchSizeOf, listOf } from "./lists.js";
import { pausedName, reportFor } from "./report.js";
import { runById } from "./typed-run.js";
import { defineCase } from "./use-case.js";

const NAME_THE_PIPELINE = ["NOT_SYNCED", "NEEDS_TABLE", "PIPELINE_NOT_FOUND"];

export const planRestore = defineCase(
  {
    name: "restore",
    needs: "ADMINISTER",
    kind: "work",
    input: z.object({ pipeline: text, at: moment, key: texts.optional() }),
  },
  async (call, { pipeline, at, key }) => {
    const config = runnerNamed(call, pipeline);
    const request = { ...call.watching, at, keys: key?.map((text) => ({ text })) };
    const run = await restoreSnapshot(call, pipeline, request).catch((error) => {
      throw NAME_THE_PIPELINE.includes(codeOf(error) ?? "") ? error : pipelineError(config, error);
    });
    const paused = await pausedName(call, await readPipeline(call.store.sql, run.pipelineId));
    return { report: await reportFor(call, run), paused };
  },
);

export const askRunToRevert = defineCase(
  { name: "run-to-revert", needs: "ADMINISTER", kind: "read", input: z.object({ run: text }) },
  async (call, input) => {
    const { id, pipeline } = await runById(call, input.run, "runs");
    return { run: id, pipeline: pipeline.name };
  },
);

/** The rows of one table that a revert leaves as they are, if there are any. */
async function withheldOf(db: Db, run: Run, limit: number | undefined) {
  const groups = selectGroups(await groupsOfRun(db, run.id), { state: "WITHHELD" });
  const total = countIn(groups, "WITHHELD");
  if (total === 0) return [];
  const [{ name }, history] = [await readPipeline(db, run.pipelineId), await openHistory(db, run.pipelineId)];
  const planned = plannedChanges(history, groups, { batchSize: batchSizeOf(limit) });
  const changes = listOf(planned, limit, ({ change, group }) => ({ change, reasons: group.reasons }));
  return [{ pipeline: name, total, changes }];
}

export const planRevert = defineCase(
  { name: "revert", needs: "ADMINISTER", kind: "work", input: z.object({ run: text, limit }) },
  async (call, input) => {
    const db = call.store.sql;
    const { id, pipeline } = await storedRun(call, input.run);
    const run = await revertRun(call, id, call.watching).catch((error) => {
      throw pipelineError(pipeline, error);
    });
    const withheld = [];
    for (const part of [run, ...(await tableRuns(db, run.id))])
      withheld.push(...(await withheldOf(db, part, input.limit)));
    return { run: run.id, report: await reportFor(call, run), paused: await pausedName(call, pipeline), withheld };
  },
);
