import type { Witness } from "../connectors/index.js";
import type { ApprovedColumn, ColumnHold } from "../gate/index.js";
import type { Pipeline } from "../history/index.js";
import type { ChangeStats } from "../rows/index.js";
import { json, type NewEvent, type Transaction } from "../store/index.js";

export interface Gating {
  runId: string;
  gateOrder: number;
  snapshot: number;
  stats: ChangeStats;
  columnHolds: ColumnHold[];
  columns: ApprovedColumn[];
  approvedColumns: ApprovedColumn[] | null;
  destination: { identity: string; recipe: string; rows: number; witness: Witness | null };
}

/** Makes a run the pipeline's newest gated one. Returns the events that the transaction must end with. */
export async function recordGating(tx: Transaction, pipeline: Pipeline, gating: Gating): Promise<NewEvent[]> {
  const { runId, destination } = gating;
  const [superseded] = await tx<{ id: string }[]>`
    update rowtrail.runs set status = 'SUPERSEDED', stage = 'DONE', finished_at = now(), superseded_by = ${runId}
    where id = ${pipeline.gatedRun} and status = 'HELD' returning id`;
  await Promise.all([
    tx`update rowtrail.runs set gate_order = ${gating.gateOrder}, stats = ${json(tx, gating.stats)},
        column_holds = ${json(tx, gating.columnHolds)}
      where id = ${runId}`,
    tx`update rowtrail.pipelines set gated_run = ${runId}, planned_snapshot = ${gating.snapshot},
        planned_columns = ${json(tx, gating.columns)}, approved_columns = ${json(tx, gating.approvedColumns)},
        destination_identity = ${destination.identity}, destination_recipe = ${destination.recipe},
        destination_rows = ${destination.rows}, destination_witness = ${json(tx, destination.witness)}
      where id = ${pipeline.id}`,
  ]);
  if (!superseded) return [];
  return [{ type: "RunFinished", runId: superseded.id, data: { status: "SUPERSEDED", supersededBy: runId } }];
}

export interface Restoring {
  runId: string;
  by: string;
  snapshot: number;
  stats: ChangeStats;
  identity: string;
  /** No keys were named. */
  all: boolean;
}

/** Creates a restore's run, which keeps syncs out until it ends. Returns the events that must follow. */
export async function recordRestore(tx: Transaction, pipelineId: number, restore: Restoring): Promise<NewEvent[]> {
  const { runId, by: triggeredBy } = restore;
  await tx`
    insert into rowtrail.runs (id, pipeline_id, status, stage, triggered_by, reconcile, started_at, attempts,
      restored_snapshot, stats)
    values (${runId}, ${pipelineId}, 'RUNNING', 'GATING', ${triggeredBy}, true, now(), 1, ${restore.snapshot},
      ${json(tx, restore.stats)})`;
  await tx`
    update rowtrail.pipelines set restore_run = ${runId}, restore_identity = ${restore.identity}, restores_all = ${restore.all}
    where id = ${pipelineId}`;
  return [
    { type: "RunQueued", runId, data: { triggeredBy, reconcile: true } },
    { type: "RunStarted", runId, data: { triggeredBy } },
  ];
}
