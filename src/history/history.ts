import { type Db, only } from "../store/index.js";
import { withEras } from "./eras.js";
import type { Layout } from "./layouts.js";

/** A pipeline's sealed history as of one moment. Reads through it never see a later snapshot. */
export interface History {
  db: Db;
  pipelineId: number;
  /** Oldest first. */
  layouts: Layout[];
  newest: Boundary;
}

/** The end of a snapshot among the row versions. Number 0 is the emptiness before the first. */
export interface Boundary {
  number: number;
  lastVersion: number;
}

export async function openHistory(db: Db, pipelineId: number): Promise<History> {
  const { layouts, ...newest } = only(
    await db<(Boundary & { layouts: Layout[] })[]>`
      select coalesce(sealed_snapshot, 0) as number, coalesce(sealed_version, 0) as last_version, (
        select coalesce(json_agg(json_build_object(
          'firstSnapshot', first_snapshot, 'columns', columns, 'key', key, 'rules', rules) order by first_snapshot), '[]')
        from rowtrail.layouts where pipeline_id = p.id) as layouts
      from (select ${pipelineId}::int as id) p left join rowtrail.sources on pipeline_id = id`,
  );
  return { db, pipelineId, layouts: withEras(layouts), newest };
}

export function layoutAt(history: History, snapshot: number): Layout {
  const layout = history.layouts.findLast(({ firstSnapshot }) => firstSnapshot <= snapshot);
  if (!layout || snapshot > history.newest.number) throw new Error(`this history has no snapshot ${snapshot}`);
  return layout;
}

/** What a decoded row takes beyond its stored text: a place for every column, even one that is NULL and isn't stored. */
export function placesBytes({ layouts }: History): number {
  return 8 * layouts.reduce((most, { columns }) => Math.max(most, columns.length), 0);
}
