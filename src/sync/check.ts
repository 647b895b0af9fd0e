import type { PipelineConfig } from "../config/types.js";
import { parsedBatches } from "../connectors/batches.js";
import { openDiffDestination } from "../connectors/index.js";
import { openHistory } from "../log/history.js";
import type { Layout } from "../log/layouts.js";
import { findConfigured } from "../log/pipelines.js";
import type { Db } from "../log/store.js";
import { within } from "../rows/errors.js";
import { keyEncoder } from "../rows/keys.js";
import { destinationRows } from "./destination-rows.js";
import { changeRenderer } from "./documents.js";
import { type Earlier, readSource } from "./read.js";
import { openTarget } from "./target.js";

export interface Checked {
  /** What messages call the source. */
  place: string;
  layout: Layout;
  /** Undefined without a destination. */
  destinationExists: boolean | undefined;
  warnings: string[];
}

async function checkSource(config: PipelineConfig, earlier: Earlier, signal: AbortSignal) {
  const { read, layout } = await readSource(config, earlier, signal);
  try {
    const keyOf = keyEncoder(layout.columns, layout.key);
    const { value: rows = [] } = await parsedBatches(read).next();
    for (const [index, row] of rows.entries()) {
      try {
        keyOf(row);
      } catch (error) {
        throw within(`${read.place}, row ${index + 1}`, error);
      }
    }
    return { place: read.place, layout };
  } finally {
    await read.close();
  }
}

/** Throws what would stop a run: connections, rights, keys, transformers and types. It reads the first rows only. */
export async function checkPipeline(db: Db | undefined, config: PipelineConfig, signal: AbortSignal): Promise<Checked> {
  const pipeline = db && (await findConfigured(db, config));
  const history = db && pipeline && (await openHistory(db, pipeline.id));
  const earlier = {
    layouts: history?.layouts ?? [],
    sourceColumns: pipeline?.sourceColumns ?? [],
    snapshot: history?.newest.number ?? 0,
  };
  const { place, layout } = await checkSource(config, earlier, signal);
  await changeRenderer(config, layout);
  if (config.diff.destination) await openDiffDestination(config.diff.destination).check(signal);
  if (!config.destination) return { place, layout, destinationExists: undefined, warnings: [] };
  const target = await openTarget(config, pipeline ?? { createdDestination: null }, layout, signal);
  const warnings = await target.destination.check(target.shape, signal);
  for await (const _rows of target.exists ? destinationRows(config, target, signal) : []) break;
  return { place, layout, destinationExists: target.exists, warnings };
}
