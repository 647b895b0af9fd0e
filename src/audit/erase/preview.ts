import type { PipelineConfig } from "../../config/index.js";
import { type Cascade, cascadesOf } from "../../connectors/index.js";
import { batchOf, eachTable, openSearches, refuseUnintended } from "../../delivery/index.js";
import { concealing, type Pipeline } from "../../history/index.js";
import { type Db, only, type Store } from "../../store/index.js";
import type { RelatedRows } from "./related.js";
import { checkReason, type Erased, type EraseRequest, findRows, reach, summed, wantedRows } from "./request.js";
import { countErasable } from "./store.js";

async function countFound(db: Db, { id }: Pipeline, request: EraseRequest) {
  const { signal = new AbortController().signal } = request;
  const { taken, shown } = await findRows(db, id, request, signal);
  const counts = await countErasable(
    db,
    taken.filter(({ keys, strays }) => keys.length + strays.length > 0),
  );
  return { taken, signal, erasure: { ...summed(counts), ...shown, destinationRows: null } };
}

/** What `eraseRow` would remove from the store now. It doesn't ask the destination. */
export async function previewInStore({ sql }: Store, pipeline: Pipeline, request: EraseRequest): Promise<Erased> {
  return (await countFound(sql, pipeline, request)).erasure;
}

/** What `eraseRow` would remove now, or the refusal that it would meet. It changes nothing. */
export async function previewErasure(
  { sql }: Store,
  pipeline: Pipeline,
  request: EraseRequest,
): Promise<Erased & { cascades: Cascade[] }> {
  checkReason(request.reason);
  const { taken, signal, erasure } = await countFound(sql, pipeline, request);
  const tables: (RelatedRows & { config: PipelineConfig })[] = [];
  for (const table of request.keepDestination ? [] : taken.filter(({ keys }) => keys.length > 0)) {
    const config = await reach(sql, table);
    if (config) tables.push({ ...table, config });
  }
  const [first] = tables;
  if (!first) return { ...erasure, cascades: [] };
  return concealing(sql, first.config, async () => {
    const searched = await eachTable(tables, async (table) => {
      const found = [];
      const searches = await openSearches(sql, table.pipeline, table.config, wantedRows(table), signal);
      for (const { find } of searches) found.push(await find());
      const { target, shape } = only(searches);
      return { destination: target.destination, shape, rows: found.flat(), group: table.config.group };
    });
    const losing = searched.filter(({ rows }) => rows.length > 0);
    // Rows that go together don't count as each other's cascades.
    const together = losing.filter(({ group }) => group !== undefined && group === first.config.group);
    const cascades =
      together.length > 0
        ? (
            await cascadesOf(
              together.map((each) => ({ ...each, batches: batchOf(each.rows) })),
              signal,
            )
          ).flat()
        : [];
    for (const { destination, shape, rows } of losing.filter((each) => !together.includes(each)))
      cascades.push(...((await destination.cascades?.(shape, batchOf(rows), signal)) ?? []));
    refuseUnintended(cascades);
    return { ...erasure, destinationRows: losing.reduce((sum, { rows }) => sum + rows.length, 0), cascades };
  });
}
