// A destination may say that it has written a row, and then show something else. Sending that again would go on for
// ever, or create the row a second time. Only ids of versions are remembered, so an erasure has nothing to take here.

import { type History, versionsById } from "../../history/index.js";
import { type Db, json, type Transaction } from "../../store/index.js";
import type { PlanEntry } from "../plans/entries.js";
import { openGroups } from "../plans/groups.js";
import { everyEntry } from "../plans/implied.js";
import type { Unkept } from "../tables.js";
import type { Target } from "../target.js";

export type UnkeptVersions = Pick<Unkept, "unlisted" | "altered">;

/** Other settings may write a row in a better way. Only another destination is sure to lack one that this doesn't list. */
async function readUnkept(db: Db, pipelineId: number, { destination, basis }: Target): Promise<UnkeptVersions> {
  const [row] = await db<
    { unkept: Unkept | null }[]
  >`select unkept from rowtrail.sendings where pipeline_id = ${pipelineId}`;
  const unkept = row?.unkept;
  return {
    unlisted: unkept?.identity === destination.identity ? unkept.unlisted : [],
    altered: unkept?.basis === basis ? unkept.altered : [],
  };
}

/** Tells how a planned change was lost when it was last sent, if it was. */
export async function unkeptTest(history: History, target: Target) {
  const { unlisted, altered } = await readUnkept(history.db, history.pipelineId, target);
  const keys = new Set([...(await versionsById(history, unlisted)).values()].map(({ key }) => key));
  const versions = new Set(altered);
  return ({ key, afterVersion }: PlanEntry, isAdd: boolean): keyof UnkeptVersions | undefined => {
    if (isAdd) return keys.has(key) ? "unlisted" : undefined;
    return versions.has(afterVersion ?? 0) ? "altered" : undefined;
  };
}

/** Adds to what is remembered, and forgets the rows that no plan has a change for any more. */
export async function saveUnkept(tx: Transaction, history: History, target: Target, found: UnkeptVersions) {
  const { pipelineId } = history;
  const earlier = await readUnkept(tx, pipelineId, target);
  const all = [...earlier.unlisted, ...earlier.altered];
  if (all.length + found.unlisted.length + found.altered.length === 0) return;
  const open = (await openGroups(tx, pipelineId)).map(({ id }) => id);
  const planned = await tx<{ id: number }[]>`
    select wanted.id from unnest(${all}::int8[]) as wanted(id), lateral (
      select key from rowtrail.row_versions v where pipeline_id = ${pipelineId} and v.id = wanted.id limit 1) v
    where ${open}::int8[] && array(
      select group_id from ${everyEntry(tx, pipelineId, "key")} e where pipeline_id = ${pipelineId} and e.key = v.key)`;
  const kept = new Set(planned.map(({ id }) => id));
  const merged = (list: keyof UnkeptVersions) => [
    ...new Set([...earlier[list].filter((id) => kept.has(id)), ...found[list]]),
  ];
  const { destination, basis } = target;
  const unkept: Unkept = {
    identity: destination.identity,
    basis,
    unlisted: merged("unlisted"),
    altered: merged("altered"),
  };
  await tx`
    insert into rowtrail.sendings (pipeline_id, unkept) values (${pipelineId}, ${json(tx, unkept)})
    on conflict (pipeline_id) do update set unkept = excluded.unkept`;
}

/** The next delivery sends everything that is planned. */
export async function forgetUnkept(tx: Transaction, pipelineId: number): Promise<void> {
  await tx`update rowtrail.sendings set unkept = null where pipeline_id = ${pipelineId} and unkept is not null`;
}
