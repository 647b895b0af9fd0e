// What erasures have taken from a pipeline's history. The log doesn't say which keys.
import type { ChangeStats } from "../rows/index.js";
import { type Db, only } from "../store/index.js";
import { unpackIds } from "./blanked.js";
import type { Snapshot } from "./snapshots.js";

const erasures = (db: Db, pipelineId: number) =>
  db`rowtrail.events where pipeline_id = ${pipelineId} and type = 'RowErased'`;

export async function lastErasure(db: Db, pipelineId: number): Promise<{ position: number; at: Date } | undefined> {
  const [last] = await db<{ position: number; at: Date }[]>`
    select position, at from ${erasures(db, pipelineId)} order by position desc limit 1`;
  return last;
}

/** Those of a snapshot's own changes that were erased. Its `stats` still count them. */
export async function erasedChanges(db: Db, { pipelineId, afterVersion, lastVersion }: Snapshot): Promise<ChangeStats> {
  const events = await db<
    { ids: string | null }[]
  >`select data ->> 'versionIds' as ids from ${erasures(db, pipelineId)}`;
  const own = events.flatMap(({ ids }) =>
    unpackIds(ids ?? undefined).filter((id) => id > afterVersion && id <= lastVersion),
  );
  return only(
    await db<ChangeStats[]>`
      select count(*) filter (where kind = 'A') as inserts, count(*) filter (where kind = 'U') as updates,
        count(*) filter (where kind = 'D') as deletes
      from rowtrail.row_versions where pipeline_id = ${pipelineId} and id = any(${own}::int8[])`,
  );
}
