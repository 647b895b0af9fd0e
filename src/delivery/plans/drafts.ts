import { RowtrailError } from "../../base/index.js";
import { versionsWithIds, writeStaged } from "../../history/index.js";
import { type Db, json, type Lease, only, type Transaction } from "../../store/index.js";
import type { PlanEntry } from "./entries.js";
import type { PlanGroup } from "./groups.js";

/** What the entries of a group share. */
export type GroupTraits = Pick<
  PlanGroup,
  "state" | "kind" | "risk" | "rule" | "reasons" | "heldSince" | "decisionId" | "byPerson"
>;

export interface DraftEntry {
  traits: GroupTraits;
  key: string;
  bytes: number;
  beforeVersion: number | null;
  beforeData: string | null;
  afterVersion: number | null;
  afterData?: string | null;
  columns: string[] | null;
}

/** A plan that is written batch by batch, and that nobody sees until one transaction commits it. */
export interface Draft {
  groups: PlanGroup[];
  /** How many open entries it replaces, by their group. */
  replaced: Map<number, number>;
  write(added: readonly DraftEntry[], replaced: readonly PlanEntry[]): Promise<void>;
  /** Gives these versions the next places in the plan. Batches that have theirs can be written at the same time. */
  placeAdditions(traits: GroupTraits, versionIds: readonly number[]): Promise<Additions>;
  /** Plans to add their rows, without fetching them. `overhead` is what a row's names take in a document. */
  writeAdditions(additions: Additions, overhead: number): Promise<void>;
}

export interface Additions {
  group: PlanGroup;
  versionIds: readonly number[];
  entryIds: readonly number[];
}

/** A Postgres array literal of JSON strings. Quoting a JSON string again escapes just what an array literal must. */
function namesLiteral(names: string[] | null): string | null {
  return names && `{${names.map((name) => JSON.stringify(JSON.stringify(name))).join(",")}}`;
}

export function createDraft(
  lease: Lease,
  { snapshot, restore, layout }: Pick<PlanGroup, "snapshot" | "restore" | "layout">,
): Draft {
  const { pipelineId } = lease;
  const byTraits = new Map<string, PlanGroup>();
  const draft: Draft = { groups: [], replaced: new Map(), write, placeAdditions, writeAdditions };

  const knownGroup = (traits: GroupTraits) => byTraits.get(JSON.stringify(traits));

  async function createGroup(tx: Transaction, traits: GroupTraits): Promise<PlanGroup> {
    const group = only(
      await tx<PlanGroup[]>`
        insert into rowtrail.plan_groups (pipeline_id, snapshot, layout, restore, state, kind, risk, rule, reasons, held_since,
          decision_id, by_person)
        values (${pipelineId}, ${snapshot}, ${json(tx, layout)}, ${restore}, ${traits.state}, ${traits.kind}, ${traits.risk}, ${traits.rule},
          ${json(tx, traits.reasons)}, ${traits.heldSince}, ${traits.decisionId}, ${traits.byPerson})
        returning *`,
    );
    byTraits.set(JSON.stringify(traits), group);
    draft.groups.push(group);
    return group;
  }

  async function insertEntries(tx: Transaction, entries: readonly DraftEntry[]): Promise<void> {
    const groupIds: number[] = [];
    for (const { traits } of entries) {
      const group = knownGroup(traits) ?? (await createGroup(tx, traits));
      group.count++;
      groupIds.push(group.id);
    }
    const each = <Name extends keyof DraftEntry>(name: Name) => entries.map((entry) => entry[name] ?? null);
    await tx`
      insert into rowtrail.plan_entries (pipeline_id, group_id, key, bytes, before_version, before_data, after_version, after_data, columns)
      select ${pipelineId}, group_id, key, bytes, before_version, before_data, after_version, after_data, columns::text[]
      from unnest(${groupIds}::int8[], ${each("key")}::text[], ${each("bytes")}::int[], ${each("beforeVersion")}::int8[],
        ${each("beforeData")}::text[], ${each("afterVersion")}::int8[], ${each("afterData")}::text[],
        ${each("columns").map(namesLiteral)}::text[])
        as e(group_id, key, bytes, before_version, before_data, after_version, after_data, columns)`;
  }

  async function write(added: readonly DraftEntry[], replaced: readonly PlanEntry[]): Promise<void> {
    if (added.length + replaced.length === 0) return;
    await writeStaged(lease, async (tx) => {
      if (added.length > 0) await insertEntries(tx, added);
      if (replaced.length === 0) return;
      for (const { groupId } of replaced) draft.replaced.set(groupId, (draft.replaced.get(groupId) ?? 0) + 1);
      await tx`
        insert into rowtrail.replaced_entries (pipeline_id, group_id, entry_id)
        select ${pipelineId}, * from unnest(${replaced.map(({ groupId }) => groupId)}::int8[], ${replaced.map(({ id }) => id)}::int8[])`;
    });
  }

  // This waits for the disk, so that a restart of the store can't give the same ids out again.
  function placeAdditions(traits: GroupTraits, versionIds: readonly number[]): Promise<Additions> {
    return lease.write(async (tx) => {
      const group = knownGroup(traits) ?? (await createGroup(tx, traits));
      const { entryIds } = only(
        await tx<{ entryIds: number[] }[]>`
          select json_agg(nextval('rowtrail.plan_entries_id_seq')) as entry_ids from generate_series(1, ${versionIds.length}::int)`,
      );
      return { group, versionIds, entryIds };
    });
  }

  function writeAdditions({ group, versionIds, entryIds }: Additions, overhead: number): Promise<void> {
    return writeStaged(lease, async (tx) => {
      const { count } = await tx`
        insert into rowtrail.plan_entries (pipeline_id, group_id, id, key, bytes, after_version)
        select ${pipelineId}, ${group.id}, (${entryIds}::int8[])[row_number() over ()], v.key,
          octet_length(v.data) + ${overhead}::int, v.id
        from ${versionsWithIds(tx, pipelineId, versionIds)} where v.key is not null`;
      group.count += count;
    });
  }

  return draft;
}

/** A key that would be deleted twice by a draft and the open entries that it leaves. */
export async function repeatedDelete(
  db: Db,
  draft: Pick<Draft, "groups">,
  open: readonly PlanGroup[],
): Promise<string | undefined> {
  const deleting = (groups: readonly PlanGroup[]) => groups.filter(({ kind }) => kind === "DELETE").map(({ id }) => id);
  if (deleting(draft.groups).length === 0) return undefined;
  const [repeated] = await db<{ key: string }[]>`
    select key from (
      select key from rowtrail.plan_entries e
      where group_id = any(${deleting([...draft.groups, ...open])}::int8[]) and not exists (
        select from rowtrail.replaced_entries r
        where r.pipeline_id = e.pipeline_id and r.group_id = e.group_id and r.entry_id = e.id offset 0) offset 0) e
    group by key having count(*) > 1 limit 1`;
  return repeated?.key;
}

export async function discardDraft(tx: Transaction, pipelineId: number): Promise<void> {
  await Promise.all([
    tx`with drafts as (
        delete from rowtrail.plan_groups where pipeline_id = ${pipelineId} and state <> 'DELIVERED' and run_id is null
        returning id)
      delete from rowtrail.plan_entries where group_id = any(array(select id from drafts))`,
    tx`delete from rowtrail.replaced_entries where pipeline_id = ${pipelineId}`,
    tx`delete from rowtrail.copies where pipeline_id = ${pipelineId} and run_id is null`,
  ]);
}

/** The last of a draft's writes are only reported as committed, so a crash of the store can take them back. */
async function requireWhole(tx: Transaction, pipelineId: number, draft: Draft): Promise<void> {
  const { entries, replaced } = only(
    await tx<{ entries: number; replaced: number }[]>`
      select (select count(*) from rowtrail.plan_entries where group_id = any(${draft.groups.map(({ id }) => id)}::int8[])) as entries,
        (select count(*) from rowtrail.replaced_entries where pipeline_id = ${pipelineId}) as replaced`,
  );
  const sum = (counts: Iterable<number>) => [...counts].reduce((total, count) => total + count, 0);
  if (entries === sum(draft.groups.map(({ count }) => count)) && replaced === sum(draft.replaced.values())) return;
  throw new RowtrailError("STORE_UNAVAILABLE", "The store lost part of a plan in a restart. Sync again.", {
    transient: true,
  });
}

/** Makes `groups` the whole of a run's plan: the draft's, and the open ones with what is left of them. */
export async function commitDraft(
  tx: Transaction,
  run: { id: string; pipelineId: number },
  draft: Draft,
  groups: readonly PlanGroup[],
): Promise<void> {
  await requireWhole(tx, run.pipelineId, draft);
  if (draft.replaced.size > 0) {
    await tx`
      with replaced as (delete from rowtrail.replaced_entries where pipeline_id = ${run.pipelineId} returning *)
      delete from rowtrail.plan_entries where ctid = any(array(
        select (select ctid from rowtrail.plan_entries e where e.group_id = r.group_id and e.id = r.entry_id) from replaced r))`;
  }
  await Promise.all(
    groups.map((group) =>
      group.count === 0
        ? tx`delete from rowtrail.plan_groups where id = ${group.id}`
        : tx`
          update rowtrail.plan_groups set run_id = ${run.id}, gate_order = ${group.gateOrder}, state = ${group.state},
            risk = ${group.risk}, rule = ${group.rule}, reasons = ${json(tx, group.reasons)}, count = ${group.count},
            held_since = case when ${group.state === "HELD"} then coalesce(held_since, now()) end,
            decision_id = ${group.decisionId}
          where id = ${group.id}`,
    ),
  );
}
