import { hash } from "node:crypto";
import { Readable } from "node:stream";
import { RowtrailError } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import { type Destination, named, openDestination, type WriteShape } from "../connectors/index.js";
import type { Layout } from "../history/index.js";
import { type HashRules, namesOf, stringifyJson } from "../rows/index.js";
import { type DestinationState, NOT_CREATED, NOWHERE } from "./destination-state.js";
import type { PlannedRun } from "./plans/groups.js";
import { createWriter, type Writer } from "./writer.js";

/** Starts the basis of a table whose children's rows are left out. */
const WITHOUT_HEIRS = "only ";

/** The destination, as a plan for one snapshot sees it. */
export interface Target {
  config: PipelineConfig;
  destination: Destination;
  /** Its name in the configuration. */
  name: string;
  layout: Layout;
  /** Those that apply to it. */
  transformers: PipelineConfig["transformers"];
  writer: Writer;
  exists: boolean;
  shape: WriteShape;
  /** The destination's columns that no update writes. */
  neverUpdated: string[];
  /** Those that its triggers stamp, once `inspect` has said so. */
  stamped?: string[];
  /** Read rows with all the table's columns, whichever its query selects. */
  whole?: boolean;
  /** The destination may give a key back in a spelling of its own. */
  respellsKey: boolean;
  /** The snapshot's rules, which also ignore the columns that no update writes. */
  rules: HashRules;
  /** A digest of everything that our belief about the destination's rows rests on. */
  basis: string;
}

export function destinationOf({ destination }: PipelineConfig): Destination {
  if (destination) return openDestination(destination);
  throw new RowtrailError("NO_DESTINATION", "The pipeline has no destination. Add one to its configuration.");
}

/** A Static destination stores nothing. */
export function storesRows(config: PipelineConfig): boolean {
  return config.destination !== undefined && config.destination.type !== "Static";
}

export function withSettings(config: PipelineConfig, settings: object): PipelineConfig {
  const { destination } = config;
  return {
    ...config,
    destination: destination && { ...destination, config: Object.assign({}, destination.config, settings) },
  };
}

/** A query may hide marked rows. As in a delivery, they are ours if no other row of the table can have their address. */
export async function markedBeyondQuery({ config, shape }: Target, signal: AbortSignal) {
  const table = destinationOf(withSettings(config, { query: undefined }));
  const { primaryKey } = (await table.describe(signal)) ?? {};
  const unique = config.transformers.destination.length === 0 && primaryKey?.every((name) => shape.key.includes(name));
  return unique ? table.marked : undefined;
}

/** Where the gate's approvals go when there are only diff documents. It has what the log says, and is never asked. */
const nowhere: Destination = {
  identity: NOWHERE,
  skipColumns: [],
  describe: async () => ({ generated: [] }),
  read: async () => ({ place: NOWHERE, columns: [], batches: Readable.from([]), close: async () => {} }),
  check: async () => [],
  inspect: async () => ({ witness: {} }),
  deliver: async () => null,
};

/** What a pipeline's plans are made for. */
export function outletOf(config: PipelineConfig): Destination {
  return config.destination ? destinationOf(config) : nowhere;
}

/** Whether the rows of the table's children are left out now, and earlier runs may have taken them for ours. */
export function mayLoseHeirs({ basis }: Target, known: DestinationState): boolean {
  if (!basis.startsWith(WITHOUT_HEIRS)) return false;
  // A restore forgets the basis, and 1.0.0 kept no witness.
  return known.basis === null ? known.witness === null : !known.basis.startsWith(WITHOUT_HEIRS);
}

/** A plan is only for the destination that it was made for. */
export function requirePlannedDestination(
  config: PipelineConfig | undefined,
  known: DestinationState,
  run: PlannedRun,
): void {
  const plannedFor = run.restoredSnapshot === null ? known.identity : run.restoreIdentity;
  if (config && outletOf(config).identity === plannedFor) return;
  throw new RowtrailError(
    "DESTINATION_CHANGED",
    "These changes were planned for a destination that the configuration no longer names. Reject them, or sync again to plan anew.",
  );
}

export async function openTarget(
  config: PipelineConfig,
  { created, definition, made }: Pick<DestinationState, "created" | "definition" | "made">,
  layout: Layout,
  signal: AbortSignal,
): Promise<Target> {
  const destination = outletOf(config);
  // Rows as they were found are written as they are.
  const asTheyAre = !config.destination || layout.firstSnapshot === 0;
  const transformers = { ...config.transformers, ...(asTheyAre && { destination: [], insertion: [], deletion: [] }) };
  const writer = await createWriter({ transformers }, destination, layout);
  const described = await destination.describe(signal);
  const neverUpdated = [...destination.skipColumns, ...(described?.generated ?? [])];
  const isSkipped = (name: string) =>
    !layout.key.includes(name) && neverUpdated.includes(writer.writtenName(name) ?? name);
  const rules = {
    ...layout.rules,
    ignored: [...new Set([...layout.rules.ignored, ...namesOf(layout.columns).filter(isSkipped)])].sort(),
  };
  const { source: _source, diff: _diff, ...writeSide } = transformers;
  const columns = layout.columns.map(({ name, type }) => `${type} ${name}`).sort();
  const owned = described === null || created === destination.identity;
  const where = destination.identity + (destination.readBasis ?? "");
  const settings = [where, destination.emptyAsNull, columns, rules, writer.key, writeSide];
  const respelled = (described?.respelled ?? []).map((name) => ({ name }));
  const readBack = writeSide.destination.length > 0 ? [] : layout.key.flatMap((name) => writer.writtenName(name) ?? []);
  const renamed = Object.fromEntries(
    namesOf(layout.columns).flatMap((name) =>
      writer.writtenName(name) === name ? [] : [[name, writer.writtenName(name) ?? null]],
    ),
  );
  return {
    config,
    destination,
    name: config.destination?.name ?? NOWHERE,
    layout,
    transformers,
    writer,
    exists: described !== null,
    shape: {
      columns: writer.columns,
      key: writer.key,
      keyless: writer.keyless,
      owned,
      readBack,
      asFound: layout.firstSnapshot === 0,
      mirror: definition && config.group !== undefined ? { definition, made, renamed } : undefined,
    },
    neverUpdated,
    respellsKey: layout.key.some((name) => named(respelled, writer.writtenName(name) ?? name)),
    rules,
    basis:
      (described === null ? NOT_CREATED : described.withoutHeirs ? WITHOUT_HEIRS : "") +
      hash("sha256", stringifyJson(settings)),
  };
}
