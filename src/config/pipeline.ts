import { quote } from "../base/index.js";
import { isJsonObject } from "../rows/index.js";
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
  const diffDestination = readDiffDestination(document, sources, at("diff", "destination"));
  const compared = readComparisonColumns(document, at("comparisonColumns"));
  const transformers = {
    source: await readSteps(document, at("sourceTransformers")),
    destination: await readSteps(document, at("destinationTransformers")),
    insertion: await readSteps(document, at("insertionTransformers")),
    deletion: await readSteps(document, at("deletionTransformers")),
    diff: await readSteps(document, at("diff", "transformers")),
  };
  if (!entry || !source) return undefined;
  if (!entry.destination && Object.keys(entry.destinationConfig ?? {}).length > 0) {
    report(
      document,
      at("destinationConfig"),
      "there is a destinationConfig but no destination. Name one, or remove it.",
    );
  }
  const namedKey = typeof entry.key === "string" ? [entry.key] : entry.key;
  const key = namedKey ?? compared.key ?? uniqueColumnsOf(destination) ?? uniqueColumnsOf(source);
  for (const column of entry.ignoreColumns.filter((name) => key?.includes(name))) {
    report(document, at("ignoreColumns"), `${quote(column)} is part of the key, so it can't be in ignoreColumns.`);
  }
  const declared = Object.entries(entry.columns).map(([column, type]) => [column, { type }] as const);
  return {
    name: entry.name || (destination ? `${namePart(source)}-to-${namePart(destination)}` : namePart(source)),
    renamedFrom: entry.renamedFrom,
    source,
    destination,
    key,
    declaredTypes: new Map([...compared.declared, ...declared]),
    comparedColumns: compared.names,
    datedColumns: compared.dated,
    ignoreColumns: entry.ignoreColumns,
    hashing: entry.hashing,
    staging: entry.staging,
    reconcile: entry.reconcile,
    schedule: entry.schedule,
    notify: entry.notify,
    gate: entry.gate,
    gated: destination !== undefined || setsGate,
    neighbours: [],
    transformers,
    diff: { destination: diffDestination, deletes: entry.diff.deletes, split: entry.diff.split },
  };
}
