import { type Db, only, type Transaction } from "../store/index.js";
import type { timers } from "./tables.js";

/** Schedules follow the store's clock, so that workers on different machines agree. */
export async function storeTime(db: Db): Promise<Date> {
  return only(await db<{ now: Date }[]>`select clock_timestamp() as now`).now;
}

export type Timer = Omit<typeof timers.$inferSelect, "pipelineId">;

export async function readTimer(db: Db, pipelineId: number): Promise<Timer> {
  const [timer] = await db<
    Timer[]
  >`select schedule, next_run_at from rowtrail.timers where pipeline_id = ${pipelineId}`;
  return timer ?? { schedule: null, nextRunAt: null };
}

export async function saveTimer(tx: Transaction, pipelineId: number, { schedule, nextRunAt }: Timer): Promise<void> {
  await tx`
    insert into rowtrail.timers (pipeline_id, schedule, next_run_at) values (${pipelineId}, ${schedule}, ${nextRunAt})
    on conflict (pipeline_id) do update set schedule = excluded.schedule, next_run_at = excluded.next_run_at`;
}

/** How long until each of these pipelines is due; zero or less if it is. */
export async function scheduledPipelines(db: Db, names: readonly string[]) {
  return db<{ id: number; name: string; dueInMs: number }[]>`
    select id, name, ceil(extract(epoch from next_run_at - clock_timestamp()) * 1000)::int8 as due_in_ms
    from rowtrail.pipelines join rowtrail.timers on pipeline_id = id
    where name = any(${names}::text[]) and next_run_at is not null order by next_run_at`;
}
