import type * as z from "zod";
import { quote } from "../base/index.js";
import { isJsonObject, isRowKey } from "../rows/index.js";
import { check } from "./check.js";
import { readComparisonColumns } from "./comparison-columns.js";
import { type ConfigDocument, memberOf, type Path, report, scalarText, valueAt } from "./document.js";
import { readDiffDestination, readEndpoint, type Sources } from "./endpoints.js";
import { syncSchema } from "./schema.js";
import { readSteps } from "./steps.js";
import type { Endpoint, PipelineConfig } from "./types.js";

/** `crm.customers`: the source's name, and the table, sheet or path within it. */
function namePart({ name, config }: Endpoint): string {
  const settings = isJsonObject(config) ? config : {};
  const table = settings.table ?? settings.sheet_name ?? memberOf(settings.listRequest, "path") ?? "";
  const words = (scalarText(table).split("?")[0] ?? "").match(/[\p{L}\p{N}_]+(?:\.[\p{L}\p{N}_]+)*/gu);
  return words ? `${name}.${words.join("-")}` : name;
}

function uniqueColumnsOf(endpoint: Endpoint | undefined): string[] | undefined {
  const settings = isJsonObject(endpoint?.config) ? endpoint.config : {};
  const names = [settings.uniqueColumns ?? settings.unique_columns ?? []].flat().map(scalarText);
  return names.length > 0 ? names : undefined;
}

export function refuseSettingsWithoutDestination(document: ConfigDocument, path: Path): void {
  if (Object.keys(valueAt(document, path) ?? {}).length === 0) return;
  report(document, path, "there is a destinationConfig but no destination. Name one, or remove it.");
}

type Entry = Pick<
  z.output<typeof syncSchema>,
  | "renamedFrom"
  | "renamedColumns"
  | "key"
  | "columns"
  | "ignoreColumns"
  | "hashing"
  | "staging"
  | "reconcile"
  | "fullReadHours"
  | "gate"
  | "diff"
>;

/** What a pipeline, a group and a group's table can all set. Its parts are checked even without a valid `entry`. */
export async function readSettings(
  document: ConfigDocument,
  sources: Sources,
  path: Path,
  entry: Entry | undefined,
  fallbackKey?: string[],
) {
  const at = (...keys: string[]) => [...path, ...keys];
  const diffDestination = readDiffDestination(document, sources, at("diff", "destination"));
  const compared = readComparisonColumns(document, at("comparisonColumns"));
  const transformers = {
    source: await readSteps(document, at("sourceTransformers")),
    destination: await readSteps(document, at("destinationTransformers")),
    insertion: await readSteps(document, at("insertionTransformers")),
    deletion: await readSteps(document, at("deletionTransformers")),
    diff: await readSteps(document, at("diff", "transformers")),
  };
  if (!entry) return undefined;
  const namedKey = typeof entry.key === "string" ? [entry.key] : entry.key;
  const key = namedKey ?? compared.key ?? fallbackKey;
  if (isRowKey(key))
    report(document, at("key"), "these columns are Rowtrail's own, for a group's tables without a key.");
  for (const column of entry.ignoreColumns.filter((name) => key?.includes(name))) {
    report(document, at("ignoreColumns"), `${quote(column)} is part of the key, so it can't be in ignoreColumns.`);
  }
  const renamedColumns = new Map(Object.entries(entry.renamedColumns));
  for (const [name, former] of renamedColumns) {
    const first = [...renamedColumns].find(([, other]) => other === former)?.[0];
    if (first !== name) report(document, at("renamedColumns"), `${quote(former)} can have only one new name.`);
  }
  const declared = Object.entries(entry.columns).map(([column, type]) => [column, { type }] as const);
  return {
    renamedFrom: entry.renamedFrom,
    renamedColumns,
    key,
    declaredTypes: new Map([...compared.declared, ...declared]),
    comparedColumns: compared.names,
    datedColumns: compared.dated,
    ignoreColumns: entry.ignoreColumns,
    hashing: entry.hashing,
    staging: entry.staging,
    reconcile: entry.reconcile,
    fullReadHours: entry.fullReadHours,
    gate: entry.gate,
    transformers,
    diff: { destination: diffDestination, deletes: entry.diff.deletes, split: entry.diff.split },
  };
}

/** One entry of `sync`. Every part is checked even when another has problems; the result is then undefined. */
export async function readPipeline(
  document: ConfigDocument,
  sources: Sources,
  path: Path,
): Promise<PipelineConfig | undefined> {
  const at = (...keys: string[]) => [...path, ...keys];
  // Checking reads a bare `gate:` as an empty section, and that sets nothing.
  const setsGate = isJsonObject(valueAt(document, at("gate")));
  const entry = check(document, path, syncSchema);
  const source = readEndpoint(document, sources, "source", at("source"), at("sourceConfig"));
  const destination = readEndpoint(document, sources, "destination", at("destination"), at("destinationConfig"));
  const settings = await readSettings(
    document,
    sources,
    path,
    entry,
    uniqueColumnsOf(destination) ?? uniqueColumnsOf(source),
  );
  if (!entry || !source || !settings) return undefined;
  if (!entry.destination) refuseSettingsWithoutDestination(document, at("destinationConfig"));
  return {
    ...settings,
    name: entry.name || (destination ? `${namePart(source)}-to-${namePart(destination)}` : namePart(source)),
    source,
    destination,
    schedule: entry.schedule,
    notify: entry.notify,
    gated: destination !== undefined || setsGate,
    neighbours: [],
  };
}
