import { setImmediate } from "node:timers/promises";
import { ahead, type IdSet } from "../../base/index.js";
import { createLineDigest, type LineDigest, saltedDigest, versionsWithIds, writeStaged } from "../../history/index.js";
import { type Db, type Fragment, type Lease, only, type Transaction, unmerged } from "../../store/index.js";
import { discardDraftCopies } from "../copies/write.js";
import { type DigestedEntry, entryLine, seenText } from "./digests.js";
import type { PlanEntry } from "./entries.js";
import type { PlanGroup } from "./groups.js";
import { imply, spellOut } from "./implied.js";

/** What the entries of a group share. */
export type GroupTraits = Pick<
  PlanGroup,
  "state" | "kind" | "risk" | "rule" | "reasons" | "heldSince" | "decisionId" | "byPerson"
> &
  Partial<Pick<PlanGroup, "backfill">>;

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

/** A plan that is written batch by batch, and that nobody sees until an event makes it a run's. */
export interface Draft {
  groups: PlanGroup[];
  /** How many open entries it replaces, by their group. */
  replaced: Map<number, number>;
  /** How many of those have no successor, since their keys need no change any more. */
  lapsed: Map<number, number>;
  /** By group. Entries are added to them in the order of their ids. A group that was changed later has none. */
  digests: Map<number, LineDigest>;
  lastEntry: number;
  write(added: readonly DraftEntry[], replaced: readonly PlanEntry[]): Promise<void>;
  /** Plans to add these versions' rows, without fetching them. `overhead` is what a row's names take in a document. */
  addVersions(traits: GroupTraits, versions: IdSet, overhead: number): Promise<void>;
  /** Judges some entries of one of its groups anew. */
  regroup(groupId: number, entryIds: readonly number[], traits: Partial<GroupTraits>): Promise<void>;
}

/** A Postgres array literal of JSON strings. Quoting a JSON string again escapes just what an array literal must. */
function namesLiteral(names: string[] | null): string | null {
  return names && `{${names.map((name) => JSON.stringify(name)).join(",")}}`;
}

const ADDITIONS_AT_A_TIME = 20_000;

const UNSALTED = { salt: null, digest: null };

const countUp = (counts: Map<number, number>, id: number) => counts.set(id, (counts.get(id) ?? 0) + 1);

/** Starts a draft in place of any earlier one. */
export async function createDraft(
  lease: Lease,
  of: Pick<PlanGroup, "snapshot" | "restore" | "layout">,
): Promise<Draft> {
  const { pipelineId } = lease;
  const { lastEntry, leftOver } = only(
    await lease.db<{ lastEntry: number; leftOver: boolean }[]>`
      select coalesce((select last_entry from rowtrail.destinations where pipeline_id = ${pipelineId}), 0) as last_entry,
        ${hasDraft(lease.db, pipelineId)} as left_over`,
  );
  if (leftOver) await lease.write((tx) => discardDraft(tx, pipelineId));
  const draft: Draft = {
    groups: [],
    replaced: new Map(),
    lapsed: new Map(),
    digests: new Map(),
    lastEntry,
    write,
    addVersions,
    regroup,
  };
  const byTraits = new Map<string, PlanGroup>();

  async function createGroup(traits: GroupTraits): Promise<PlanGroup> {
    // This waits for the disk, so that a restart of the store can't give the same id out again.
    const { id } = only(
      await lease.write(
        (tx) => tx<{ id: number }[]>`
          insert into rowtrail.draft_groups values (${pipelineId}, nextval('rowtrail.plan_groups_id_seq')) returning id`,
      ),
    );
    const unformed = { runId: "", gateOrder: null, count: 0, size: 0, digest: "", parentId: null, rootId: id };
    const group = {
      id,
      pipelineId,
      position: 0,
      earlierDecisions: [],
      approvals: [],
      backfill: false,
      ...of,
      ...traits,
      ...unformed,
      deliveryId: null,
      endedAt: null,
      blank: false,
    };
    byTraits.set(JSON.stringify(traits), group);
    draft.groups.push(group);
    draft.digests.set(id, createLineDigest());
    return group;
  }

  function count(group: PlanGroup, entry: DigestedEntry): void {
    group.count++;
    draft.digests.get(group.id)?.add(entryLine(entry));
  }

  async function write(added: readonly DraftEntry[], replaced: readonly PlanEntry[]): Promise<void> {
    if (added.length + replaced.length === 0) return;
    // What the draft adds to each entry is kept beside it: copying entries with a spread took longer than the rest.
    const placed: (DigestedEntry & { groupId: number; salt: string | null })[] = [];
    for (const { traits, key, beforeVersion, beforeData, afterVersion, afterData = null, columns: names } of added) {
      const group = byTraits.get(JSON.stringify(traits)) ?? (await createGroup(traits));
      const { salt, digest } =
        (beforeData ?? afterData) === null ? UNSALTED : saltedDigest(seenText(beforeData, afterData), key);
      const columns = names?.map((name) => JSON.stringify(name)) ?? null;
      const entry = { id: ++draft.lastEntry, groupId: group.id, beforeVersion, afterVersion, columns, salt, digest };
      count(group, entry);
      placed.push(entry);
    }
    const succeeded = new Set(replaced.length > 0 ? added.map(({ key }) => key) : []);
    for (const { groupId, key } of replaced) {
      countUp(draft.replaced, groupId);
      if (!succeeded.has(key)) countUp(draft.lapsed, groupId);
    }
    const each = <Name extends keyof DraftEntry>(name: Name) => added.map((entry) => entry[name] ?? null);
    const own = <Name extends keyof (typeof placed)[number]>(name: Name) => placed.map((entry) => entry[name]);
    await writeStaged(lease, async (tx) => {
      await tx`
        insert into rowtrail.plan_entries (pipeline_id, id, group_id, key, bytes, before_version, before_data, after_version,
          after_data, columns, salt, digest)
        select ${pipelineId}, ${draft.lastEntry - added.length}::int8 + n, group_id, key, bytes, before_version, before_data,
          after_version, after_data, columns::text[], decode(salt, 'hex'), decode(digest, 'hex')
        from unnest(${own("groupId")}::int8[], ${each("key")}::text[], ${each("bytes")}::int[], ${each("beforeVersion")}::int8[],
          ${each("beforeData")}::text[], ${each("afterVersion")}::int8[], ${each("afterData")}::text[],
          ${own("columns").map(namesLiteral)}::text[], ${own("salt")}::text[], ${own("digest")}::text[]) with ordinality
          as e(group_id, key, bytes, before_version, before_data, after_version, after_data, columns, salt, digest, n)`;
      if (replaced.length === 0) return;
      await tx`
        insert into rowtrail.replaced_entries (pipeline_id, group_id, entry_id)
        select ${pipelineId}, * from unnest(${replaced.map(({ groupId }) => groupId)}::int8[], ${replaced.map(({ id }) => id)}::int8[])`;
    });
  }

  /** Gives the versions that it planned, whose entries have the ids after `after`. One that was erased since is left out. */
  async function insertAdditions(group: PlanGroup, after: number, ids: number[], overhead: number): Promise<number[]> {
    const present = (db: Db) => db`${versionsWithIds(db, pipelineId, ids)} where v.key is not null`;
    let planned = ids;
    await writeStaged(lease, async (tx) => {
      const { count } = await tx`
        insert into rowtrail.plan_entries (pipeline_id, group_id, id, key, bytes, after_version)
        select ${pipelineId}, ${group.id}, ${after}::int8 + row_number() over (), v.key,
          octet_length(v.data) + ${overhead}::int, v.id
        from ${present(tx)}`;
      if (count < ids.length)
        planned = (await tx<{ id: number }[]>`select v.id from ${present(tx)}`).map(({ id }) => id);
    });
    return planned;
  }

  async function addImplied(traits: GroupTraits, lastId: number, overhead: number): Promise<boolean> {
    if (lastId === 0) return false;
    const group = await createGroup(traits);
    if (!(await lease.write((tx) => imply(tx, pipelineId, { groupId: group.id, lastId, overhead })))) return false;
    draft.lastEntry = lastId;
    for (let id = 1; id <= lastId; id++) {
      count(group, { id, beforeVersion: null, afterVersion: id, digest: null, columns: null });
      // The lease has to be renewed meanwhile.
      if (id % ADDITIONS_AT_A_TIME === 0) await setImmediate();
    }
    return true;
  }

  // That is all the store's work, so two of its connections share it.
  async function addVersions(traits: GroupTraits, versions: IdSet, overhead: number): Promise<void> {
    if (of.snapshot === 1 && draft.lastEntry === 0 && (await addImplied(traits, versions.size(), overhead))) return;
    async function* placed() {
      for (const ids of versions.batches(ADDITIONS_AT_A_TIME)) {
        const group = byTraits.get(JSON.stringify(traits)) ?? (await createGroup(traits));
        draft.lastEntry += ids.length;
        yield { group, ids, after: draft.lastEntry - ids.length };
      }
    }
    const written = ahead(placed(), 2, async ({ group, ids, after }) => ({
      group,
      after,
      ids: await insertAdditions(group, after, ids, overhead),
    }));
    for await (const { group, ids, after } of written) {
      lease.signal.throwIfAborted();
      ids.forEach((afterVersion, at) => {
        count(group, { id: after + at + 1, beforeVersion: null, afterVersion, digest: null, columns: null });
      });
    }
  }

  async function regroup(groupId: number, entryIds: readonly number[], changes: Partial<GroupTraits>): Promise<void> {
    const from = only(draft.groups.filter(({ id }) => id === groupId));
    const { state, kind, risk, rule, reasons, heldSince, decisionId, byPerson, backfill } = { ...from, ...changes };
    const to = await createGroup({ state, kind, risk, rule, reasons, heldSince, decisionId, byPerson, backfill });
    await lease.write(async (tx) => {
      await spellOut(tx, from);
      await tx`update rowtrail.plan_entries set group_id = ${to.id} where group_id = ${groupId} and id = any(${entryIds}::int8[])`;
    });
    from.count -= entryIds.length;
    to.count = entryIds.length;
    for (const { id } of [from, to]) draft.digests.delete(id);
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
      where group_id = any(${deleting([...draft.groups, ...open])}::int8[]) and key is not null and not exists (
        select from rowtrail.replaced_entries r
        where r.pipeline_id = e.pipeline_id and r.group_id = e.group_id and r.entry_id = e.id ${unmerged(db, "replacedEntry")})) e
    group by key having count(*) > 1 limit 1`;
  return repeated?.key;
}

/** A condition: the pipeline has something that `discardDraft` would remove. */
export function hasDraft(db: Db, pipelineId: number | Fragment) {
  return db`(exists (select from rowtrail.draft_groups where pipeline_id = ${pipelineId} ${unmerged(db, "leftovers")})
    or exists (select from rowtrail.replaced_entries where pipeline_id = ${pipelineId} ${unmerged(db, "leftovers")})
    or exists (select from rowtrail.draft_copies where pipeline_id = ${pipelineId} and delivery_id is null))`;
}

export async function discardDraft(tx: Transaction, pipelineId: number): Promise<void> {
  await Promise.all([
    tx`with drafts as (delete from rowtrail.draft_groups where pipeline_id = ${pipelineId} returning id),
         implied as (delete from rowtrail.implied_entries where pipeline_id = ${pipelineId} and group_id = any(array(select id from drafts)))
       delete from rowtrail.plan_entries where group_id = any(array(select id from drafts))`,
    tx`delete from rowtrail.replaced_entries where pipeline_id = ${pipelineId}`,
    discardDraftCopies(tx, pipelineId, null),
  ]);
}
