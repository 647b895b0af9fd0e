import type { TableRead } from "../connectors/types.js";
import { chunkContents } from "../log/chunks.js";
import type { History } from "../log/history.js";
import { unpacker } from "../log/packed-versions.js";
import { versionsByKey } from "../log/versions.js";
import { RowtrailError } from "../rows/errors.js";
import { describeKey, keyParts } from "../rows/keys.js";
import type { Encoded } from "./slice-work.js";
import { placeOfRow, type Slice } from "./slices.js";

interface Repeat {
  key: string;
  firstRow: number;
  index: number;
}

async function findRepeat(history: History, slice: Slice, { packed, indexes }: Encoded): Promise<Repeat | undefined> {
  const rows = unpacker(packed);
  const indexOf = new Map<string, number>();
  for (const [at, index] of indexes.entries()) {
    const key = rows.key(at);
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
  history: History,
  source: { read: TableRead; key: readonly string[] },
  slice: Slice,
  wholeSlice: Encoded,
): Promise<Error> {
  const repeat = await findRepeat(history, slice, wholeSlice);
  if (!repeat) return new Error("a version was staged twice, and no key is repeated");
  const rows = `row ${repeat.firstRow} and again in row ${slice.rowsBefore + repeat.index + 1}`;
  return new RowtrailError(
    "DUPLICATE_KEY",
    `${placeOfRow(source.read, slice, repeat.index)}: the key ${describeKey(source.key, keyParts(repeat.key))} is in ${rows}. ` +
      "Remove one of them, or add a column to the key.",
  );
}
