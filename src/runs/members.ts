// Which tables a group has. Every function here needs the group's lease.

import { setFlagsFromString } from "node:v8";
import { isGroup, memberConfig, type PipelineConfig } from "../config/index.js";
import { eachTable, type Table, type Target } from "../delivery/index.js";
import { membersOf, type Pipeline, readPipeline } from "../history/index.js";
import type { Lease } from "../store/index.js";
import { type Run, readRun, tableRuns } from "./runs.js";

export interface StoredTable extends Table {
  pipeline: Pipeline;
}

/** A group's run keeps something of every table until it ends, and V8 lets garbage grow to three times what is kept. */
const COLLECT_SOONER = "--heap-growing-percent=50";

/** The tables that a run works on: a group's, as the store has them, or a pipeline's only one. */
export async function tablesOf(lease: Lease, config: PipelineConfig): Promise<StoredTable[]> {
  if (!isGroup(config)) return [{ lease, config, pipeline: await readPipeline(lease.db, lease.pipelineId) }];
  setFlagsFromString(COLLECT_SOONER);
  return (await membersOf(lease.db, lease.ownerId)).flatMap((pipeline) =>
    pipeline.sourceTable
      ? [{ lease: { ...lease, pipelineId: pipeline.id }, config: memberConfig(config, pipeline.sourceTable), pipeline }]
      : [],
  );
}

/** False for a group's table that has vanished, or has never been read. */
export function isPresent({ pipeline }: StoredTable): boolean {
  return pipeline.groupId === null || pipeline.definition !== null;
}

export type RunTable = StoredTable & { run?: Run; target?: Target };

/** The tables, each with its part in a run. */
export async function tablesIn(lease: Lease, config: PipelineConfig, runId: string): Promise<RunTable[]> {
  const runs = isGroup(config) ? await tableRuns(lease.db, runId) : [await readRun(lease.db, runId)];
  return (await tablesOf(lease, config)).map((table) => ({
    ...table,
    run: runs.find(({ pipelineId }) => pipelineId === table.pipeline.id),
  }));
}

/** Runs `work` for the tables that have a part in the run. */
export function eachPart<Result>(tables: readonly RunTable[], work: (table: Table, run: Run) => Promise<Result>) {
  return eachTable(tables, async (table) => table.run && work(table, table.run));
}
