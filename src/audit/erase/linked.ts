// Once a pipeline's key has changed, the store has one row under several keys.

import { allSeenRows, deliveredKey, openGroups, planEntries, readDestination } from "../../delivery/index.js";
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

function keysOfEras({ layouts }: History, keys: readonly string[]) {
  const eras = new Map(layouts.map((layout) => [layout.era ?? 0, ownKey(layout)]));
  return [...new Set(keys.map(eraOf))].flatMap((era) => eras.get(era) ?? []);
}

/** The keys of other eras whose rows had one of these keys' values, and were gone before the change. */
async function goneWithValues(history: History, keys: readonly string[]): Promise<Map<string, string>> {
  const wanted = new Set(keys);
  const asked = keysOfEras(history, keys);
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

/** For keys that ended with an earlier era: the keys of the later rows that last had their values. Syncs leave those out too. */
async function cameWithValues(history: History, keys: readonly string[]): Promise<Map<string, string>> {
  const wanted = new Set(keys.filter((key) => eraOf(key) !== history.layouts.at(-1)?.era));
  const asked = keysOfEras(history, [...wanted]);
  const readers = new Map<readonly Column[], ((row: Row) => string | undefined)[]>();
  async function* formerKeys() {
    for await (const rows of wanted.size > 0 ? allVersionRows(history) : []) {
      yield rows.map(({ key, row }) => {
        const reading = readers.get(row.columns) ?? asked.map((each) => keyReader(row.columns, each));
        readers.set(row.columns, reading);
        const formers = reading.flatMap((keyOf) => keyOf(row.cells) ?? []).filter((each) => eraOf(each) < eraOf(key));
        return { key, formers, owner: formers.find((each) => wanted.has(each)) };
      });
    }
  }
  const found = new Set<string>();
  for await (const rows of formerKeys()) for (const { key, owner } of rows) if (owner) found.add(key);
  if (found.size === 0) return new Map();
  const chains = [...(await keysOfRows(history, [...found])).values()];
  const latest = new Map(chains.flatMap((chain) => chain.map((key) => [key, chain.at(-1)])));
  const owners = new Map<string | undefined, string | undefined>();
  for await (const rows of formerKeys()) {
    for (const { key, formers, owner } of rows)
      if (latest.has(key) && formers.length > 0) owners.set(latest.get(key), owner);
  }
  return new Map([...latest].flatMap(([key, last]) => [owners.get(last) ?? []].flat().map((owner) => [key, owner])));
}

/** The destination has a row's former key until the new one is delivered, and until the update that fills it in is. */
async function keysInDestination(history: History, earlier: readonly (readonly [string, string])[]) {
  const { db, pipelineId } = history;
  const layout = layoutAt(history, history.newest.number);
  const undelivered = deliveredKey(layout, await readDestination(db, pipelineId));
  const era = (undelivered ?? layout.otherKeys?.[0])?.era;
  const formers = new Map(earlier.filter(([key]) => eraOf(key) === era).map(([key, latest]) => [latest, key]));
  if (undelivered) return formers;
  const updates = (await openGroups(db, pipelineId)).filter(({ kind }) => kind === "UPDATE");
  const waiting = new Set<string>();
  for await (const entries of updates.length > 0 ? planEntries(history, updates, { keys: [...formers.keys()] }) : [])
    for (const { key } of entries) waiting.add(key);
  return new Map([...formers].filter(([latest]) => waiting.has(latest)));
}

/** Names each row by its latest key, and adds its others. */
export async function withLinkedKeys<T extends Taken>(db: Db, taken: T): Promise<T> {
  const history = await openHistory(db, taken.pipeline.id);
  if (!history.layouts.at(-1)?.era || taken.keys.length === 0) return taken;
  const chains = [...(await keysOfRows(history, taken.keys)).values()];
  const keys = [...new Set(chains.flatMap((chain) => chain.slice(-1)))];
  const earlier = chains.flatMap((chain) => chain.slice(0, -1).map((key) => [key, chain.at(-1) ?? key] as const));
  const linked = new Map([
    ...(await goneWithValues(history, keys)),
    ...(await cameWithValues(history, keys)),
    ...earlier,
  ]);
  for (const key of keys) linked.delete(key);
  const hex = (key: string) => keyHmac(taken.pipeline.erasureSecret, key).toString("hex");
  const formers = [...(await keysInDestination(history, earlier))];
  const spellings = formers.length > 0 ? new Map(formers.map(([latest, key]) => [hex(latest), hex(key)])) : undefined;
  return { ...taken, keys, linked, spellings };
}
