import { countIn } from "../../delivery/index.js";
import { type Pipeline, readPipeline } from "../../history/index.js";
import { findRun, type RunStatus } from "../../runs/index.js";
import type { Db, PipelineEvent } from "../../store/index.js";
import { deliveryFault } from "./deliveries.js";
import { Finding } from "./finding.js";
import type { Ledger } from "./ledger.js";
import { planFault } from "./plans.js";
import { eventsOf, type RunRecord, readRunRecords } from "./run-record.js";

const RUNS_AT_A_TIME = 200;

function statusAfter(event: PipelineEvent): RunStatus[] {
  if (event.type === "RunFinished") return [event.data.status];
  if (event.type === "RunStarted") return ["RUNNING"];
  return event.type === "RunQueued" || event.type === "RunRequeued" ? ["QUEUED"] : [];
}

function statusFault(record: RunRecord): string | undefined {
  const { run } = record;
  const [queued] = eventsOf(record, "RunQueued");
  if (!queued) return "No event queued the run: it was inserted, or the end of the log was removed";
  const status = record.events.flatMap(statusAfter).at(-1);
  if (run.status !== status) {
    return `The run is ${run.status}, and the log leaves it ${status}: its status was altered, or the end of the log was removed`;
  }
  if (run.triggeredBy !== queued.data.triggeredBy) return "Who triggered the run was altered";
  const ending = eventsOf(record, "RunFinished").at(-1)?.data;
  if (run.supersededBy !== (ending?.supersededBy ?? null)) return "Which run superseded this one was altered";
  if (status === "CANCELLED" && run.cancelledBy !== (ending?.cancelledBy ?? null)) {
    return "Who cancelled the run was altered";
  }
  const [sealed] = eventsOf(record, "SnapshotSealed");
  return run.snapshot === (sealed?.data.number ?? null) ? undefined : "Which snapshot the run sealed was altered";
}

/** Whether the run is the one that a person's decision would reach, if it holds or has left anything open. */
function holdFault({ run, groups }: RunRecord, { gatedRun, restoreRun }: Pipeline): string | undefined {
  const isRestore = run.restoredSnapshot !== null;
  if (run.status === "HELD" && countIn(groups, "HELD") + run.columnHolds.length === 0) {
    return "The run is HELD and holds nothing: its holds were altered or removed";
  }
  const waits = isRestore ? ["QUEUED", "RUNNING", "HELD"].includes(run.status) : run.status === "HELD";
  if (waits && run.id !== (isRestore ? restoreRun : gatedRun)) return "The pipeline was made to forget the run's plan";
  return undefined;
}

/** The next plan starts from the newest gated run and its snapshot, so a change to these would lose changes. */
async function checkGating(db: Db, { id, gatedRun, restoreRun, plannedSnapshot }: Pipeline): Promise<void> {
  // A run that is finished late plans the newest snapshot, which may not be its own.
  const [newest] = await db<{ id: string; snapshot: number; latest: number | null }[]>`
    select id, snapshot, (
      select max(number) from rowtrail.snapshots s where s.pipeline_id = ${id} and s.number > r.snapshot
        and (r.status in ('QUEUED', 'RUNNING') or (select min(position + 0) from rowtrail.events where run_id = s.run_id and type = 'SnapshotSealed')
          < (select min(position + 0) from rowtrail.events where run_id = r.id and type = 'RunFinished'))) as latest
    from (select * from rowtrail.runs where pipeline_id = ${id} and gate_order is not null order by gate_order desc limit 1) r`;
  const [least, most] = [newest?.snapshot ?? 0, newest?.latest ?? newest?.snapshot ?? 0];
  if (gatedRun !== (newest?.id ?? null) || plannedSnapshot < least || plannedSnapshot > most) {
    throw new Finding("Which run or snapshot was last planned for the destination was altered", { run: newest?.id });
  }
  if (restoreRun !== null && ((await findRun(db, restoreRun))?.restoredSnapshot ?? null) === null) {
    throw new Finding("The pipeline was made to wait for a restore that doesn't exist", { run: restoreRun });
  }
  const [stray] = await db<{ runId: string }[]>`
    select run_id from rowtrail.plan_groups
    where pipeline_id = ${id} and state <> 'DELIVERED' and not restore and run_id is distinct from ${gatedRun}::uuid
      and run_id is not null limit 1`;
  if (stray) throw new Finding("Open changes were inserted outside the newest plan", { run: stray.runId });
}

/** Checks each run's status, plan and deliveries against its events. Returns how many runs there are. */
export async function checkRuns(ledger: Ledger, signal?: AbortSignal): Promise<number> {
  const { pipelineId } = ledger;
  let count = 0;
  for (let after = Number.MIN_SAFE_INTEGER, more = true; more; ) {
    signal?.throwIfAborted();
    const [pipeline, records] = await ledger.atOneMoment((tx) =>
      Promise.all([readPipeline(tx, pipelineId), readRunRecords(tx, pipelineId, after, RUNS_AT_A_TIME)]),
    );
    for (const record of records) {
      const { id, snapshot, sequence } = record.run;
      const fault =
        statusFault(record) ??
        deliveryFault(record, ledger) ??
        planFault(record, ledger, pipeline) ??
        holdFault(record, pipeline);
      if (fault) throw new Finding(fault, { run: id, snapshot: snapshot ?? undefined });
      after = sequence;
    }
    count += records.length;
    more = records.length === RUNS_AT_A_TIME;
  }
  await ledger.atOneMoment(async (tx) => checkGating(tx, await readPipeline(tx, pipelineId)));
  return count;
}
