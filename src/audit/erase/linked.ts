// Once a pipeline's key has changed, the store has one row under several keys.

import { allSeenRows, deliveredKey, readDestination } from "../../delivery/index.js";
import {
  allVersionRows,
  type History,
  keyHmac,
  keyReader,
  keysOfRows,
  layoutAt,
  openHistory,
  ownKey,
} from "../../history/index.js";
import { type Column, eraOf, type Row } from "../../rows/index.js";
import type { Db } from "../../store/index.js";
import type { Taken } from "./store.js";

/** The keys of other eras whose rows had one of these keys' values, and were gone before the change. */
async function goneWithValues(history: History, keys: readonly string[]): Promise<Map<string, string>> {
  const wanted = new Set(keys);
  const eras = new Map(history.layouts.map((layout) => [layout.era ?? 0, ownKey(layout)]));
  const asked = [...new Set(keys.map(eraOf))].flatMap((era) => eras.get(era) ?? []);
  const readers = new Map<readonly Column[], ((row: Row) => string | undefined)[]>();
  const found = new Map<string, string>();
  for (const all of [allVersionRows, allSeenRows]) {
    for await (const rows of all(history)) {
      for (const { key, row } of rows) {
        const reading = readers.get(row.columns) ?? asked.map((each) => keyReader(row.columns, each));
        readers.set(row.columns, reading);
        const owner = reading
          .map((keyOf) => keyOf(row.cells) ?? "")
          .find((each) => wanted.has(each) && eraOf(each) > eraOf(key));
        if (owner) found.set(key, owner);
      }
    }
  }
  // A row that went on under another key is somebody else's by now.
  const chains = await keysOfRows(history, [...found.keys()]);
  const linked = [...found].filter(([key, owner]) => eraOf(chains.get(key)?.at(-1) ?? key) < eraOf(owner));
  return new Map(linked.flatMap(([key, owner]) => (chains.get(key) ?? []).map((each) => [each, owner])));
}

/** Names each row by its latest key, and adds its others. */
export async function withLinkedKeys<T extends Taken>(db: Db, taken: T): Promise<T> {
  const history = await openHistory(db, taken.pipeline.id);
  if (!history.layouts.at(-1)?.era || taken.keys.length === 0) return taken;
  const chains = [...(await keysOfRows(history, taken.keys)).values()];
  const keys = [...new Set(chains.flatMap((chain) => chain.slice(-1)))];
  const earlier = chains.flatMap((chain) => chain.slice(0, -1).map((key) => [key, chain.at(-1) ?? key] as const));
  const linked = new Map([...(await goneWithValues(history, keys)), ...earlier]);
  for (const key of keys) linked.delete(key);
  // The destination has the former key until the new one is delivered.
  const known = await readDestination(db, taken.pipeline.id);
  const former = deliveredKey(layoutAt(history, history.newest.number), known);
  const hex = (key: string) => keyHmac(taken.pipeline.erasureSecret, key).toString("hex");
  const spellings =
    former &&
    new Map(earlier.filter(([key]) => eraOf(key) === former.era).map(([key, latest]) => [hex(latest), hex(key)]));
  return { ...taken, keys, linked, spellings };
}
