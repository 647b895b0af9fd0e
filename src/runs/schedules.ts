import { type Db, type NewEvent, only, type Transaction } from "../store/index.js";

/** Schedules follow the store's clock, so that workers on different machines agree. */
export async function storeTime(db: Db): Promise<Date> {
  return only(await db<{ now: Date }[]>`select clock_timestamp() as now`).now;
}

export async function saveSchedule(tx: Transaction, pipelineId: number, schedule: string | null, next: Date | null) {
  await tx`update rowtrail.pipelines set schedule = ${schedule}, next_run_at = ${next} where id = ${pipelineId}`;
}

/** How long until each of these pipelines is due; zero or less if it is. */
export async function scheduledPipelines(db: Db, names: readonly string[]) {
  return db<{ id: number; name: string; dueInMs: number }[]>`
    select id, name, ceil(extract(epoch from next_run_at - clock_timestamp()) * 1000)::int8 as due_in_ms
    from rowtrail.pipelines where name = any(${names}::text[]) and next_run_at is not null order by next_run_at`;
}

/** Pauses or resumes a schedule; whoever resumes sets the next time. Returns the events that the transaction must end with. */
export async function setPaused(tx: Transaction, pipelineId: number, paused: boolean, by: string): Promise<NewEvent[]> {
  const changed = await tx`
    update rowtrail.pipelines set paused = ${paused}, next_run_at = null where id = ${pipelineId} and paused <> ${paused}`;
  return changed.count === 0 ? [] : [{ type: "SchedulePauseChanged", data: { paused, by } }];
}
