// Whose changes someone asks about.

import { relatedRows } from "../audit/index.js";
import { type History, keysOfRows, listPipelines, type Pipeline } from "../history/index.js";
import { type Asker, permitted, refuseIfCut, requireWhole, sees } from "./access.js";
import { encodeKey, type GivenKey } from "./keys.js";
import { storedPipeline } from "./names.js";

/** Picks from the stored pipelines. A group's tables come and go, so a reader that follows the log picks anew. */
export type TablePicker = (stored: readonly Pipeline[]) => Pipeline[];

/** Picks the named pipelines and the named groups' tables. Without names, all that the viewer may see. */
export async function tablePicker(asker: Asker, names: readonly string[] | null | undefined): Promise<TablePicker> {
  const seen = (stored: readonly Pipeline[]) => stored.filter((each) => sees(asker.viewer, each));
  const known = new Map(seen(names ? await listPipelines(asker.db) : []).map(({ name, id }) => [name, id]));
  const ids = new Set<number | null>();
  for (const name of names ?? []) ids.add(known.get(name) ?? (await storedPipeline(asker, name)).id);
  return (stored) =>
    seen(stored).filter(({ id, groupId, isGroup }) => !isGroup && (!names || ids.has(id) || ids.has(groupId)));
}

/** Every key that a row has had, oldest first. */
export async function keysOfRow(history: History, given: GivenKey): Promise<string[]> {
  const key = encodeKey(history, given);
  return (await keysOfRows(history, [key])).get(key) ?? [key];
}

/** A row, and the rows of its group that have ever referred to it. */
export function rowsRelatedTo(
  asker: Asker,
  pipeline: Pipeline,
  key: string,
  options: Parameters<typeof relatedRows>[3],
): ReturnType<typeof relatedRows> {
  const { viewer } = permitted(asker, "READ_ROWS");
  if (!sees(viewer, pipeline)) refuseIfCut(viewer, pipeline);
  requireWhole(viewer, pipeline);
  return relatedRows(asker.db, pipeline, key, options);
}
