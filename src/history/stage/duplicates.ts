import { RowtrailError } from "../../base/index.js";
import { rowName } from "../../connectors/index.js";
import { describeKey, keyParts } from "../../rows/index.js";
import { chunkContents } from "../chunks.js";
import type { History } from "../history.js";
import { versionsById, versionsByKey } from "../versions.js";
import { unpacker } from "./packed-versions.js";
import type { Preparation, PreparedSlice } from "./prepare.js";
import { placeOfRow } from "./slices.js";

interface Repeat {
  key: string;
  firstRow: number;
  index: number;
}

/** Each row's index and key, in order. A row that was recognised wasn't parsed, and its version knows the key. */
async function keysOf(history: History, { ids, encoded }: PreparedSlice): Promise<[number, string][]> {
  const known = await versionsById(history, [...ids.filter((id) => id !== 0)]);
  const keys = Array.from(ids, (id) => known.get(id)?.key ?? null);
  const rows = unpacker(encoded.packed);
  for (const [at, index] of encoded.indexes.entries()) keys[index] = rows.key(at);
  return keys.flatMap((key, index) => (key === null ? [] : [[index, key]]));
}

async function findRepeat(history: History, prepared: PreparedSlice): Promise<Repeat | undefined> {
  const { slice } = prepared;
  const indexOf = new Map<string, number>();
  for (const [index, key] of await keysOf(history, prepared)) {
    const first = indexOf.get(key);
    if (first !== undefined) return { key, firstRow: slice.rowsBefore + first + 1, index };
    indexOf.set(key, index);
  }
  const staging = { pipelineId: history.pipelineId, number: history.newest.number + 1 };
  const versions = await versionsByKey(history, [...indexOf.keys()], staging.number);
  const keyOf = new Map([...versions].map(([key, { id }]) => [id, key]));
  for await (const { ids, firstRow } of chunkContents(history.db, staging)) {
    for (const [at, id] of ids.entries()) {
      const key = keyOf.get(id);
      if (key !== undefined) return { key, firstRow: firstRow + at, index: indexOf.get(key) ?? 0 };
    }
  }
  return undefined;
}

/** Names the key that a slice repeats, and both its rows. Staging only notices that there is one. */
export async function duplicateKeyError(
  { history, read, layout }: Preparation,
  prepared: PreparedSlice,
): Promise<Error> {
  const { slice } = prepared;
  const repeat = await findRepeat(history, prepared);
  if (!repeat) return new Error("a version was staged twice, and no key is repeated");
  const [first, second] = [repeat.firstRow, slice.rowsBefore + repeat.index + 1].map((at) => rowName(read, at));
  const rows = `${first} and again in ${second}${slice.lines ? ", counting only rows of data" : ""}`;
  return new RowtrailError(
    "DUPLICATE_KEY",
    `${placeOfRow(read, slice, repeat.index)}: the key ${describeKey(layout.key, keyParts(repeat.key))} is in ${rows}. ` +
      "Remove one of them, or add a column to the key.",
  );
}
