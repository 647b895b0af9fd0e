import { hash } from "node:crypto";
import type { PipelineConfig } from "../config/types.js";
import { openDestination } from "../connectors/index.js";
import type { Destination, WriteShape } from "../connectors/types.js";
import { NOT_CREATED } from "../log/deliveries.js";
import type { Layout } from "../log/layouts.js";
import type { Pipeline } from "../log/pipelines.js";
import type { Run } from "../log/runs.js";
import type { HashRules } from "../rows/canonical.js";
import { namesOf } from "../rows/columns.js";
import { RowtrailError } from "../rows/errors.js";
import { stringifyJson } from "../rows/json.js";
import { createWriter, type Writer } from "./writer.js";

/** The destination, as a plan for one snapshot sees it. */
export interface Target {
  destination: Destination;
  layout: Layout;
  writer: Writer;
  exists: boolean;
  shape: WriteShape;
  /** The destination's columns that no update writes. */
  neverUpdated: string[];
  /** The snapshot's rules, which also ignore the columns that no update writes. */
  rules: HashRules;
  /** A digest of everything that our belief about the destination's rows rests on. */
  recipe: string;
}

export function destinationOf({ destination }: PipelineConfig): Destination {
  if (destination) return openDestination(destination);
  throw new RowtrailError("NO_DESTINATION", "The pipeline has no destination. Add one to its configuration.");
}

/** A plan is only for the destination that it was made for. */
export function requirePlannedDestination(config: PipelineConfig | undefined, pipeline: Pipeline, run: Run): void {
  const plannedFor = run.restoredSnapshot === null ? pipeline.destinationIdentity : pipeline.restoreIdentity;
  if (config?.destination && destinationOf(config).identity === plannedFor) return;
  throw new RowtrailError(
    "DESTINATION_CHANGED",
    "These changes were planned for a destination that the configuration no longer names. Reject them, or sync again to plan anew.",
  );
}

export async function openTarget(
  config: PipelineConfig,
  pipeline: Pick<Pipeline, "createdDestination">,
  layout: Layout,
  signal: AbortSignal,
): Promise<Target> {
  const destination = destinationOf(config);
  const writer = await createWriter(config, destination, layout);
  const described = await destination.describe(signal);
  const neverUpdated = [...destination.skipColumns, ...(described?.generated ?? [])];
  const isSkipped = (name: string) =>
    !layout.key.includes(name) && neverUpdated.includes(writer.writtenName(name) ?? name);
  const rules = {
    ...layout.rules,
    ignored: [...new Set([...layout.rules.ignored, ...namesOf(layout.columns).filter(isSkipped)])].sort(),
  };
  const { source: _source, diff: _diff, ...writeSide } = config.transformers;
  const columns = layout.columns.map(({ name, type }) => `${type} ${name}`).sort();
  const owned = described === null || pipeline.createdDestination === destination.identity;
  const where = destination.identity + (destination.readBasis ?? "");
  const basis = [where, destination.emptyAsNull, columns, rules, writer.key, writeSide];
  const readBack = writeSide.destination.length > 0 ? [] : layout.key.flatMap((name) => writer.writtenName(name) ?? []);
  return {
    destination,
    layout,
    writer,
    exists: described !== null,
    shape: { columns: writer.columns, key: writer.key, owned, readBack },
    neverUpdated,
    rules,
    recipe: (described === null ? NOT_CREATED : "") + hash("sha256", stringifyJson(basis)),
  };
}
