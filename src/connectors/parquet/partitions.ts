import { stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { unescape as unescapePercents } from "node:querystring";
import type { Cell } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import type { FileLocation } from "../files/location.js";
import { fixedFolders } from "../files/pattern.js";
import type { FileSettings } from "../files/source.js";

/**
 * The columns that a partitioned export keeps in the names of its folders, as in `sales/region=north/part-0.parquet`.
 * Only folders that tell the table's files apart count: the date of the newest export is no column of it.
 */
export function partitionsOf(place: string, { path, pick }: FileSettings): Map<string, Cell> {
  const folders = pick === "newest" ? [] : place.split(/[\\/]/).slice(fixedFolders(path).length, -1);
  return new Map(
    folders.flatMap((folder) => {
      const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(folder) ?? [];
      if (name === undefined) return [];
      return [[unescapePercents(name), value === "__HIVE_DEFAULT_PARTITION__" ? null : unescapePercents(value)]];
    }),
  );
}

/** Its files keep rows that were deleted or replaced, and only its log says which. */
export async function refuseDeltaTable({ path, place }: FileLocation): Promise<void> {
  let folder = dirname(path);
  while (basename(folder).includes("=") || basename(folder) === "_delta_log") folder = dirname(folder);
  if (!(await stat(join(folder, "_delta_log")).catch(() => undefined))) return;
  throw badFile(`${place} belongs to a Delta table, whose files also hold deleted rows. Export it as plain Parquet.`);
}
