// The store has no more than an erased key's HMAC, so its row is found by reading the destination.
import type { PipelineConfig } from "../../config/types.js";
import type { WriteBatch, WriteShape } from "../../connectors/types.js";
import { keyHmac } from "../../log/erasures.js";
import { layoutAt, openHistory } from "../../log/history.js";
import type { Pipeline } from "../../log/pipelines.js";
import type { Db } from "../../log/store.js";
import type { Row } from "../../rows/columns.js";
import { destinationRows, type SeenRow } from "../plan/destination-rows.js";
import { destinationOf, openTarget, type Target } from "../target.js";

export interface ErasedRow {
  hmac: string;
  deletes: Row[];
}

/** A destination, opened to delete some erased rows. */
export interface Search {
  target: Target;
  /** It adds and widens no column, and needs none that is still held. */
  shape: WriteShape;
  find(): Promise<ErasedRow[]>;
}

/** A Static destination stores nothing. */
export function storesRows(config: PipelineConfig): boolean {
  return config.destination !== undefined && config.destination.type !== "Static";
}

function withoutSoftDelete(config: PipelineConfig): PipelineConfig {
  const { destination } = config;
  if (!destination || !destinationOf(config).marked) return config;
  const settings = Object.assign({}, destination.config, { soft_delete: false });
  return { ...config, destination: { ...destination, config: settings } };
}

/** A row is addressed by what it holds, whatever wrote it. Only a query that hides those columns needs the writer. */
function deletesFor({ writer }: Target, { address, cells }: SeenRow): Row[] {
  if (!address().includes(null)) return [address()];
  const batch: WriteBatch = { upserts: [], deletes: [] };
  writer.add(batch, cells, null);
  return batch.deletes;
}

export async function* batchOf(rows: readonly ErasedRow[]): AsyncGenerator<WriteBatch> {
  yield { upserts: [], deletes: rows.flatMap(({ deletes }) => deletes) };
}

export interface Wanted {
  hmacs: ReadonlySet<string>;
  /** The rows were kept until the source dropped them, so they go like any other: marked, or spared by a filter. */
  keep: boolean;
}

export async function openSearch(
  db: Db,
  pipeline: Pipeline,
  given: PipelineConfig,
  { hmacs, keep }: Wanted,
  signal: AbortSignal,
): Promise<Search> {
  const config = keep ? given : withoutSoftDelete(given);
  const history = await openHistory(db, pipeline.id);
  const target = await openTarget(config, pipeline, layoutAt(history, history.newest.number), signal);
  const named = [...target.shape.key, ...target.destination.skipColumns].map((name) => name.toLowerCase());
  const columns = target.shape.columns.filter(({ name }) => named.includes(name.toLowerCase()));
  async function find(): Promise<ErasedRow[]> {
    const found: ErasedRow[] = [];
    for await (const rows of target.exists ? destinationRows(config, target, signal) : []) {
      for (const row of rows) {
        const hmac = keyHmac(pipeline.erasureSecret, row.key).toString("hex");
        if (!hmacs.has(hmac) || row.marked || (keep && target.writer.spares(row.cells))) continue;
        found.push({ hmac, deletes: deletesFor(target, row) });
      }
    }
    return found;
  }
  return { target, shape: { columns, key: target.shape.key, owned: false }, find };
}
