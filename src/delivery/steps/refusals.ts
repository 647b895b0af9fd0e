// Why each change of the last delivery didn't arrive. A reason may quote any row, so an erasure forgets them all.

import { type Db, only, type Transaction } from "../../store/index.js";

/** Null takes an entry's reason away. */
export async function saveRefusals(
  tx: Transaction,
  { pipelineId, runId }: { pipelineId: number; runId: string },
  reasons: readonly [id: number, reason: string | null][],
): Promise<void> {
  await tx`
    delete from rowtrail.refusals where pipeline_id = ${pipelineId} and entry_id = any(${reasons.map(([id]) => id)}::int8[])`;
  const given = reasons.flatMap(([id, reason]) =>
    reason === null ? [] : { id, reason: reason.replaceAll("\0", " ") },
  );
  await tx`
    insert into rowtrail.refusals (pipeline_id, run_id, entry_id, reason)
    select ${pipelineId}, ${runId}, *
    from unnest(${given.map(({ id }) => id)}::int8[], ${given.map(({ reason }) => reason)}::text[])`;
}

export async function refusalsOf(db: Db, pipelineId: number, entryIds: readonly number[]) {
  if (entryIds.length === 0) return [];
  return db<{ entryId: number; reason: string }[]>`
    select entry_id, reason from rowtrail.refusals where pipeline_id = ${pipelineId} and entry_id = any(${entryIds}::int8[])`;
}

export async function countRefusals(db: Db, { id, pipelineId }: { id: string; pipelineId: number }): Promise<number> {
  return only(
    await db<{ count: number }[]>`
      select count(*) from rowtrail.refusals where pipeline_id = ${pipelineId} and run_id = ${id}`,
  ).count;
}

export async function forgetRefusals(tx: Transaction, pipelineIds: readonly number[]): Promise<void> {
  await tx`delete from rowtrail.refusals where pipeline_id = any(${pipelineIds}::int[])`;
}
