// A variable that isn't set, or a secret's file that can't be read, stops only the pipelines that use it.

import { RowtrailError } from "../base/index.js";
import { isJsonObject } from "../rows/index.js";
import { type ConfigDocument, isWithin, itemPaths, type Path, type Problem, valueAt } from "./document.js";
import type { Missing, PipelineConfig } from "./types.js";
import { UNSET } from "./variables.js";

/** Without these, nobody can tell which pipeline an entry is, or which sources it uses. */
const IDENTITY: PropertyKey[] = ["name", "renamedFrom", "source", "destination"];
/** These are read whatever they hold, and nothing is opened with them while a value is missing. */
const KEPT: PropertyKey[] = [...IDENTITY, "sourceConfig", "destinationConfig", "tables"];

/** Whether a problem keeps the whole file from being used. */
export function stopsAll({ unset }: Problem): boolean {
  const [list, , key = ""] = unset?.path ?? [];
  return list === "sources" ? key !== "connection" : list !== "sync" || key === "" || IDENTITY.includes(key);
}

/** Throws, naming each variable and file, unless a pipeline or a source has all of its own. */
export function refuseMissing({ missing }: { missing?: Missing[] }): void {
  if (missing) throw new RowtrailError("BAD_CONFIG", describeMissing(missing));
}

export function describeMissing(missing: readonly Missing[]): string {
  return [...new Set(missing.map(({ message }) => message))].join("\n");
}

export function unsetUnder({ problems }: ConfigDocument, paths: readonly Path[]): Problem[] {
  return problems.filter(({ unset }) => unset && paths.some((path) => isWithin(unset.path, path)));
}

/** An entry of `sync`, and the entries of `sources` that it names. */
export function partsOf(document: ConfigDocument, entry: Path): Path[] {
  const diffs = [entry, ...itemPaths(document, [...entry, "tables"])].map((at) => [
    ...at,
    "diff",
    "destination",
    "name",
  ]);
  const names = [[...entry, "source"], [...entry, "destination"], ...diffs].map((path) => valueAt(document, path));
  const isNamed = (source: Path) => names.includes(valueAt(document, [...source, "name"]));
  return [entry, ...itemPaths(document, ["sources"]).filter(isNamed)];
}

/**
 * A pipeline that can be listed, scheduled and reported on, and refuses all else. It lacks the settings that are
 * incomplete, so that no half of an address is called, and nothing is sent unsigned.
 */
export async function stoppedPipeline<Entry extends PipelineConfig>(
  document: ConfigDocument,
  entry: Path,
  missing: Missing[],
  read: (document: ConfigDocument) => Promise<Entry | undefined>,
): Promise<Entry | undefined> {
  const own = unsetUnder(document, [entry]);
  const settings = valueAt(document, entry);
  for (const { unset } of own) {
    const key = String(unset?.path[entry.length]);
    if (isJsonObject(settings) && !KEPT.includes(key)) delete settings[key];
  }
  // Its real problems have been reported.
  const pipeline = await read({ ...document, problems: [] });
  if (own.some(stopsAll)) return undefined;
  if (pipeline?.name.includes(UNSET) && own[0]) {
    const message = "this pipeline's name comes from a value that is missing. Give it a name, and the others can run.";
    return void document.problems.push({ at: own[0].at, message });
  }
  return (
    pipeline && {
      ...pipeline,
      missing,
      source: { ...pipeline.source, missing },
      destination: pipeline.destination && { ...pipeline.destination, missing },
      diff: { ...pipeline.diff, destination: pipeline.diff.destination && { ...pipeline.diff.destination, missing } },
    }
  );
}
