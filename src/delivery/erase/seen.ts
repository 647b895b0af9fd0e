// The rows of destinations that plans and copies have kept, for an erasure to look through.
import { decodeRow, type History, type KeyedRow } from "../../history/index.js";
import { bySize, type Db } from "../../store/index.js";
import { type Copy, keptRows } from "../copies/read.js";
import { loadEntryRows, planEntries } from "../plans/entries.js";
import type { PlanGroup } from "../plans/groups.js";

/** A pipeline's own rows, as its destination was seen to have them. */
export async function* allSeenRows(history: History): AsyncGenerator<KeyedRow[]> {
  const { db, pipelineId } = history;
  const groups = await db<PlanGroup[]>`
    select * from rowtrail.plan_groups where id = any(array(
      select distinct group_id from rowtrail.plan_entries
      where pipeline_id = ${pipelineId} and (before_data is not null or after_data is not null)))`;
  for (const group of groups) {
    for await (const page of planEntries(history, [group])) {
      for (const entries of bySize(
        page.filter(({ seen }) => seen),
        ({ bytes }) => bytes,
      )) {
        const rowsOf = await loadEntryRows(history, new Map([[group.id, group]]), entries);
        yield entries.flatMap((entry) =>
          Object.values(rowsOf(entry)).flatMap((row) => (row ? [{ key: entry.key, row }] : [])),
        );
      }
    }
  }
  const found = await db<Copy[]>`select * from rowtrail.copies where pipeline_id = ${pipelineId} and cause = 'FOUND'`;
  for (const { id, layout } of found) {
    for await (const rows of keptRows(db, id)) {
      yield rows.flatMap(({ key, data }) => (key !== null && layout ? [{ key, row: decodeRow(layout, data) }] : []));
    }
  }
}

/** What foreign keys deleted or changed in a delivery of one of these pipelines. `place` names the table. */
export async function cascadeCopies(db: Db, pipelineIds: readonly number[]): Promise<Copy[]> {
  return db<Copy[]>`select * from rowtrail.copies where pipeline_id = any(${pipelineIds}::int[]) and cause <> 'FOUND'`;
}
