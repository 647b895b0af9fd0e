// For a method that knows rows by their keys: the versions of the keys that it names are the ones that may be replaced.

import { IdSet } from "../../base/index.js";
import { parsedBatches, type TableRead } from "../../connectors/index.js";
import { keyEncoder, type Row } from "../../rows/index.js";
import { erasuresOf } from "../erasures.js";
import type { Shaped } from "../read/source.js";
import { versionsByKey } from "../versions.js";
import { Doubt } from "./doubt.js";
import type { Staging } from "./staging.js";

export interface TouchedKeys {
  candidates: Shaped;
  /** Takes the keys of rows that may be gone. */
  vacate(keys: readonly Row[]): Promise<void>;
  /** Those keys' versions, and with transformers also the candidates'. */
  versions: IdSet;
  metErased(): boolean;
}

/** `unique` are the source's names for the keys' columns. They must be the pipeline's key, as they came. */
export async function byKeys(staging: Staging, batches: TableRead["batches"], unique: string[]): Promise<TouchedKeys> {
  const { history, layout, erased, given, transformed } = staging;
  const positions = unique.map((name) => given.columns.findIndex((column) => column.name === name));
  const versions = new IdSet();
  let metErased = false;
  async function vacate(rows: readonly Row[]): Promise<void> {
    const keys = rows.map((row) => keyOf(row));
    metErased ||= keys.some((key) => erasuresOf(erased, key).length > 0);
    for (const { id } of (await versionsByKey(history, keys, history.newest.number)).values()) versions.add(id);
  }
  // A candidate that the transformers leave out is gone too.
  async function* noted(): AsyncGenerator<Row[]> {
    for await (const rows of parsedBatches({ ...given, batches })) {
      await vacate(rows.map((row) => positions.map((at) => row[at] ?? null)));
      yield rows;
    }
  }
  const rows = transformed ? { batches: noted(), decoder: undefined } : { batches };
  const candidates = await staging.shape({ ...rows, primaryKey: unique });
  const columns = (candidates.read.primaryKey ?? []).flatMap((name, at) =>
    layout.columns.filter(
      (column) =>
        column.name === name &&
        layout.key.includes(name) &&
        column.type === given.columns[positions[at] ?? -1]?.type &&
        column.type !== "float",
    ),
  );
  if (columns.length !== unique.length || columns.length !== layout.key.length)
    throw new Doubt("the pipeline's key isn't the one by which the source tells what changed");
  const keyOf = keyEncoder(columns, layout.key, layout.era);
  return { candidates, vacate, versions, metErased: () => metErased };
}
