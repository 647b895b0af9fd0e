// Running totals of a pipeline's events, so that metrics cost what happened since they were last asked for.

import type { PipelineEvent } from "../audit/index.js";
import { type ChangeStats, noChanges, STAT_OF, totalChanges } from "../rows/index.js";
import type { Run, RunStage } from "../runs/index.js";
import { type Db, json } from "../store/index.js";
import type { Totals } from "./tables.js";

type CountedEvent = PipelineEvent & { stageMilliseconds: Run["stageMilliseconds"] | null; faulted: boolean };

const BATCH = 5000;

const noTotals = (): Totals => ({
  outcomes: {},
  retries: 0,
  stages: {},
  rowsRead: 0,
  snapshotRows: 0,
  changed: noChanges(),
  delivered: noChanges(),
  lastSuccess: null,
});

function addStats(sum: ChangeStats, stats: ChangeStats): void {
  for (const stat of Object.values(STAT_OF)) sum[stat] += stats[stat];
}

function count(sums: Totals, event: CountedEvent): void {
  if (event.type === "RunRequeued" && event.faulted) sums.retries++;
  if (event.type === "Delivered") addStats(sums.delivered, event.data.stats);
  if (event.type === "ChangesMissed") sums.missed = (sums.missed ?? 0) + totalChanges(event.data.stats);
  if (event.type === "SnapshotSealed") {
    const { method, rows } = event.data.read ?? { method: "FULL", rows: event.data.rowCount };
    sums.rowsFetched = (sums.rowsFetched ?? 0) + rows;
    sums.reads = { ...sums.reads, [method]: (sums.reads?.[method] ?? 0) + 1 };
    sums.rowsRead += event.data.rowCount;
    sums.snapshotRows = event.data.rowCount;
    addStats(sums.changed, event.data.stats);
  }
  if (event.type !== "RunFinished") return;
  const { status } = event.data;
  sums.outcomes[status] = (sums.outcomes[status] ?? 0) + 1;
  if (status === "SUCCEEDED") sums.lastSuccess = event.at.getTime();
  for (const [stage, spent] of Object.entries(event.stageMilliseconds ?? {}) as [RunStage, number][]) {
    const { runs, milliseconds } = sums.stages[stage] ?? { runs: 0, milliseconds: 0 };
    sums.stages[stage] = { runs: runs + 1, milliseconds: milliseconds + spent };
  }
}

function eventsAfter(db: Db, pipelineId: number, position: number) {
  return db<CountedEvent[]>`
    select position, type, at, data, note_digest is not null as faulted,
      case when type = 'RunFinished' and not exists (
        select from rowtrail.events b where b.run_id = e.run_id and b.position < e.position and b.type = e.type)
      then (select stage_milliseconds from rowtrail.runs where id = e.run_id) end as stage_milliseconds
    from rowtrail.events e where pipeline_id = ${pipelineId} and position > ${position}
    order by position limit ${BATCH}`;
}

/** Brings the totals up to date, and returns them. Any number of processes may do so at once. */
export async function readTotals(db: Db, pipelineId: number): Promise<Totals> {
  const [saved] = await db<{ through: number; sums: Totals }[]>`
    select through, sums from rowtrail.totals where pipeline_id = ${pipelineId}`;
  const sums = saved?.sums ?? noTotals();
  for (let through = saved?.through ?? 0; ; ) {
    const events = await eventsAfter(db, pipelineId, through);
    const last = events.at(-1);
    if (!last) return sums;
    for (const event of events) count(sums, event);
    through = last.position;
    await db`
      insert into rowtrail.totals (pipeline_id, through, sums) values (${pipelineId}, ${through}, ${json(db, sums)})
      on conflict (pipeline_id) do update set through = excluded.through, sums = excluded.sums
      where totals.through < excluded.through`;
    if (events.length < BATCH) return sums;
  }
}

/** They are counted again from the events when they are next asked for. */
export async function forgetTotals(db: Db): Promise<void> {
  await db`delete from rowtrail.totals`;
}
