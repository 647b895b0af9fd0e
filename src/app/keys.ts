// Keys as people and programs give them.

import { messageOf, quote, RowtrailError } from "../base/index.js";
import type { Selection } from "../delivery/index.js";
import { type History, layoutAt } from "../history/index.js";
import { type Column, isJsonObject, type Json, keyColumnsOf, keyFromInput, namesOf, tryJson } from "../rows/index.js";
import type { Run } from "../runs/index.js";

/** As typed in a terminal, or as a value of JSON. */
export type GivenKey = { text: string } | { value: Json };

export type GivenSelection = Omit<Selection, "keys"> & { keys?: GivenKey[] };

const NEXT_PAIR = /\s*([^=]+?)=("(?:[^"\\]|\\.)*"|[^,]*)(?:,|$)/gy;

/** `org=a,id=42`. A value with a comma in it is written as a JSON string. */
function pairsIn(text: string): Json | undefined {
  const pairs = [...text.matchAll(NEXT_PAIR)];
  const repeats = new Set(pairs.map(([, name]) => name)).size < pairs.length;
  if (repeats || pairs.map(([whole]) => whole).join("") !== text) return undefined;
  const values = pairs.map(([, name, value = ""]) => [name, (value[0] === '"' ? tryJson(value) : null) ?? value]);
  return Object.fromEntries(values);
}

/** Encodes a key that is typed as its value, as `name=value,name=value`, or as a JSON object. */
export function parseKey(keyColumns: readonly Column[], text: string): string {
  const names = namesOf(keyColumns);
  const namesTheKey = (input: Json | undefined) =>
    isJsonObject(input) &&
    Object.keys(input).length === names.length &&
    names.every((name) => Object.hasOwn(input, name));
  const named = [tryJson(text), pairsIn(text)].find(namesTheKey);
  if (named === undefined && names.length > 1) {
    const pairs = names.map((name) => `${name}=…`).join(",");
    const object = JSON.stringify(Object.fromEntries(names.map((name) => [name, "…"])));
    throw new RowtrailError(
      "BAD_KEY",
      `${quote(text)} isn't a key of this pipeline. Write it as ${pairs} or as '${object}'.`,
    );
  }
  try {
    return keyFromInput(keyColumns, named ?? text);
  } catch (error) {
    throw new RowtrailError("BAD_KEY", `${quote(text)} isn't a key of this pipeline: ${messageOf(error)}`);
  }
}

/** Encodes a key by the key columns of a snapshot, the newest unless one is given. */
export function encodeKey(history: History, given: GivenKey, snapshot = history.newest.number): string {
  if (snapshot === 0) {
    throw new RowtrailError("SNAPSHOT_NOT_FOUND", "The pipeline has no snapshot yet. Sync it first.");
  }
  const { columns, key } = layoutAt(history, snapshot);
  const keyColumns = keyColumnsOf(columns, key);
  return "text" in given ? parseKey(keyColumns, given.text) : keyFromInput(keyColumns, given.value);
}

/** A restore's changes have the keys of the snapshot that it goes back to. */
export function encodeSelection(history: History, run: Run, { keys, ...rest }: GivenSelection): Selection {
  return { keys: keys?.map((key) => encodeKey(history, key, run.restoredSnapshot || undefined)), ...rest };
}
