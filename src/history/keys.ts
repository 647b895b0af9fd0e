// Follows rows across changes of the key.

import { eraOf } from "../rows/index.js";
import { anyPipeline } from "../store/index.js";
import type { History } from "./history.js";
import { layoutAt } from "./history.js";

type Link = { key: string; linked: string };

/** Blanked versions keep their place in a row's chain, so the way back leads through them. */
const earlierKeys = ({ db, pipelineId }: History, keys: string[]) => db<Link[]>`
  with recursive back as (
    select wanted.key, null::text collate "C" as linked, v.previous_id from unnest(${keys}::text[]) as wanted(key), lateral (
      select previous_id from rowtrail.row_versions v
      where pipeline_id = ${anyPipeline(db, pipelineId)} and v.key = wanted.key collate "C" order by snapshot limit 1) v
    union all
    select back.key, v.key, v.previous_id from back, lateral (
      select key, previous_id from rowtrail.row_versions v where pipeline_id = ${pipelineId} and id = back.previous_id limit 1) v
    where linked is null)
  select key, linked from back where linked is not null`;

const laterKeys = ({ db, pipelineId, newest }: History, keys: string[]) => db<Link[]>`
  select wanted.key, next.key as linked from unnest(${keys}::text[]) as wanted(key), lateral (
    select id from rowtrail.row_versions v
    where pipeline_id = ${anyPipeline(db, pipelineId)} and v.key = wanted.key collate "C" order by snapshot desc limit 1) last, lateral (
    select key, snapshot from rowtrail.row_versions v
    where pipeline_id = ${anyPipeline(db, pipelineId)} and previous_id = last.id and ascii(key) = 92 limit 1) next
  where next.snapshot <= ${newest.number}`;

/** For each key, all keys that its row has had, in any era, oldest first. */
export async function keysOfRows(history: History, keys: readonly string[]): Promise<Map<string, string[]>> {
  const all = new Map(keys.map((key) => [key, [key]]));
  const last = history.layouts.at(-1)?.era;
  if (!last) return all;
  for (const back of [true, false]) {
    const endOf = (chain: string[]) => chain.at(back ? 0 : -1) ?? "";
    for (let open = [...all.values()]; open.length > 0; ) {
      const ends = [...new Set(open.map(endOf))].filter((key) => eraOf(key) !== (back ? 0 : last));
      const links = ends.length === 0 ? [] : await (back ? earlierKeys : laterKeys)(history, ends);
      const linked = new Map(links.map((link) => [link.key, link.linked]));
      open = open.filter((chain) => {
        const next = linked.get(endOf(chain));
        return next !== undefined && !chain.includes(next) && chain[back ? "unshift" : "push"](next);
      });
    }
  }
  return all;
}

/** For each key, its row's key in a snapshot's era. One whose row had none there stays as it is. */
export async function keysAt(
  history: History,
  keys: readonly string[],
  snapshot: number,
): Promise<Map<string, string>> {
  const era = snapshot === 0 ? 0 : (layoutAt(history, snapshot).era ?? 0);
  const chains = await keysOfRows(
    history,
    keys.filter((key) => eraOf(key) !== era),
  );
  return new Map(keys.map((key) => [key, chains.get(key)?.find((each) => eraOf(each) === era) ?? key]));
}
