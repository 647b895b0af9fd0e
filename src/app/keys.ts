// Keys as people and programs give them.

import { messageOf, quote, RowtrailError } from "../base/index.js";
import type { Selection } from "../delivery/index.js";
import { type History, layoutAt, ownKey } from "../history/index.js";
import { type Column, isJsonObject, type Json, keyFromInput, namesOf, tryJson } from "../rows/index.js";
import type { Run } from "../runs/index.js";

/** As typed in a terminal, or as a value of JSON. */
export type GivenKey = { text: string } | { value: Json };

export type GivenSelection = Omit<Selection, "keys"> & { keys?: GivenKey[] };

const LONGEST_SEARCH = 200;
const NEXT_PAIR = /\s*([^=]+?)=("(?:[^"\\]|\\.)*"|[^,]*)(?:,|$)/gy;

/** `org=a,id=42`. A value with a comma in it is written as a JSON string. */
function pairsIn(text: string): Json | undefined {
  const pairs = [...text.matchAll(NEXT_PAIR)];
  const repeats = new Set(pairs.map(([, name]) => name)).size < pairs.length;
  if (repeats || pairs.map(([whole]) => whole).join("") !== text) return undefined;
  const values = pairs.map(([, name, value = ""]) => [name, (value[0] === '"' ? tryJson(value) : null) ?? value]);
  return Object.fromEntries(values);
}

/** The key as an object, if it is given with the names of just these columns. */
function byName(keyColumns: readonly Column[], given: GivenKey): Json | undefined {
  return ("text" in given ? [tryJson(given.text), pairsIn(given.text)] : [given.value]).find(
    (input) =>
      isJsonObject(input) &&
      Object.keys(input).length === keyColumns.length &&
      keyColumns.every(({ name }) => Object.hasOwn(input, name)),
  );
}

/** Encodes a key that is typed as its value, as `name=value,name=value`, or as a JSON object. */
export function parseKey(keyColumns: readonly Column[], text: string, era = 0): string {
  const names = namesOf(keyColumns);
  const named = byName(keyColumns, { text });
  if (named === undefined && names.length > 1) {
    const pairs = names.map((name) => `${name}=…`).join(",");
    const object = JSON.stringify(Object.fromEntries(names.map((name) => [name, "…"])));
    throw new RowtrailError(
      "BAD_KEY",
      `${quote(text)} isn't a key of this pipeline. Write it as ${pairs} or as '${object}'.`,
    );
  }
  try {
    return keyFromInput(keyColumns, named ?? text, era);
  } catch (error) {
    throw new RowtrailError("BAD_KEY", `${quote(text)} isn't a key of this pipeline: ${messageOf(error)}`);
  }
}

/** Encodes a key by the key columns of a snapshot, the newest unless one is given. With names, it may be of any other. */
export function encodeKey(history: History, given: GivenKey, snapshot = history.newest.number): string {
  if (snapshot === 0) {
    throw new RowtrailError("SNAPSHOT_NOT_FOUND", "The pipeline has no snapshot yet. Sync it first.");
  }
  const own = ownKey(layoutAt(history, snapshot));
  const { columns, era } =
    [own, ...history.layouts.map(ownKey).reverse()].find((each) => byName(each.columns, given)) ?? own;
  return "text" in given ? parseKey(columns, given.text, era) : keyFromInput(columns, given.value, era);
}

/** A restore's changes have the keys of the snapshot that it goes back to. */
export function encodeSelection(history: History, run: Run, { keys, ...rest }: GivenSelection): Selection {
  if ((rest.search?.length ?? 0) > LONGEST_SEARCH)
    throw new RowtrailError("BAD_FILTER", `Search for at most ${LONGEST_SEARCH} characters.`);
  return { keys: keys?.map((key) => encodeKey(history, key, run.restoredSnapshot || undefined)), ...rest };
}
