// Each group's digest covers the entries that it was formed with, which are now its own and its descendants'.
import { type DigestedEntry, entryLine, everyEntry, type PlanGroup, seenText } from "../../delivery/index.js";
import { createLineDigest, versionDigest } from "../../history/index.js";
import { MAX_BATCH_BYTES } from "../../rows/index.js";
import { type Db, keysetBatches } from "../../store/index.js";
import { Finding } from "./finding.js";
import type { Ledger } from "./ledger.js";

interface StoredEntry extends DigestedEntry {
  groupId: number;
  pipelineId: number;
  key: string | null;
  beforeData: string | null;
  afterData: string | null;
  /** In hex. */
  salt: string | null;
}

const FAMILIES_AT_A_TIME = 200;
const ENTRIES_AT_A_TIME = 5_000;

function readEntries(db: Db, pipelineId: number, groupIds: readonly number[], after: number): Promise<StoredEntry[]> {
  return db<StoredEntry[]>`
    select id, group_id, pipeline_id, key, before_version, after_version, before_data, after_data, columns,
      encode(salt, 'hex') as salt, encode(digest, 'hex') as digest
    from (
      select *, sum(coalesce(octet_length(before_data), 0) + coalesce(octet_length(after_data), 0))
        over (order by id groups between unbounded preceding and 1 preceding) as earlier
      from (
        select e.* from unnest(${groupIds}::int8[]) as wanted(id), lateral ${everyEntry(
          db,
          pipelineId,
          "id",
          (entries) => db`
          select id, group_id, pipeline_id, key, before_version, after_version, before_data, after_data, columns, salt, digest
          from ${entries} e where group_id = wanted.id and id > ${after} order by id limit ${ENTRIES_AT_A_TIME}`,
        )} e
        order by e.id fetch first (${ENTRIES_AT_A_TIME}::int) rows with ties) e) e
    where coalesce(earlier, 0) < ${MAX_BATCH_BYTES} order by id`;
}

function entryFault({ key, beforeData, afterData, salt, digest }: StoredEntry, blanked: boolean): string | undefined {
  const rows = [beforeData, afterData].filter((data) => data !== null);
  if (blanked)
    return key === null && salt === null && rows.length === 0
      ? undefined
      : "has values again, although they were erased or pruned";
  if (key === null) return "was blanked, and no erasure or pruning accounts for that";
  if (digest === null && salt === null && rows.length === 0) return undefined;
  const wellFormed = salt !== null && rows.every((data) => /^\[[^\n]*$/.test(data));
  if (wellFormed && versionDigest(salt, seenText(beforeData, afterData), key) === digest) return undefined;
  return "was altered: its key and values don't give its digest";
}

async function checkFamilies(db: Db, ledger: Ledger, rootIds: readonly number[], signal?: AbortSignal): Promise<void> {
  const groups = await db<PlanGroup[]>`
    select * from rowtrail.plan_groups where pipeline_id = ${ledger.pipelineId} and root_id = any(${rootIds}::int8[])`;
  const tallies = new Map(groups.map((group) => [group.id, { group, lines: createLineDigest(), present: 0 }]));
  const placeOfGroup = ({ runId, snapshot }: PlanGroup) => ({ run: runId, snapshot });

  for (let after = Number.MIN_SAFE_INTEGER; ; ) {
    signal?.throwIfAborted();
    const entries = await readEntries(db, ledger.pipelineId, [...tallies.keys()], after);
    for (const entry of entries) {
      const own = tallies.get(entry.groupId);
      if (!own) continue;
      const blanked = own.group.blank || ledger.erasedEntries.has(entry.id);
      const fault =
        entry.pipelineId === ledger.pipelineId ? entryFault(entry, blanked) : "was moved to another pipeline";
      if (fault)
        throw new Finding(`A planned change ${fault}`, { ...placeOfGroup(own.group), key: entry.key ?? undefined });
      if (!blanked) own.present++;
      // A part is younger than its parent, so this ends.
      for (let tally: typeof own | undefined = own; tally; ) {
        tally.lines.add(entryLine(entry));
        const { id, parentId }: PlanGroup = tally.group;
        tally = parentId !== null && parentId < id ? tallies.get(parentId) : undefined;
      }
    }
    if (entries.length === 0) break;
    after = entries.at(-1)?.id ?? after;
  }
  for (const { group, lines, present } of tallies.values()) {
    const { size, digest } = lines.finish();
    if (digest === group.digest && present === group.count) continue;
    const what = size === group.size ? "altered or swapped" : size < group.size ? "removed" : "inserted";
    throw new Finding(
      `A planned change was ${what}: the ${group.state} changes don't give their digest`,
      placeOfGroup(group),
    );
  }
}

export async function checkGroups(db: Db, ledger: Ledger, signal?: AbortSignal): Promise<void> {
  type Root = { id: number; size: number };
  const read = (last: Root | undefined, limit: number) => db<Root[]>`
    select id, size from rowtrail.plan_groups
    where pipeline_id = ${ledger.pipelineId} and root_id > ${last?.id ?? 0} and parent_id is null order by root_id limit ${limit}`;
  for await (const roots of keysetBatches(read, FAMILIES_AT_A_TIME, FAMILIES_AT_A_TIME)) {
    const large = roots.filter(({ size }) => size > ENTRIES_AT_A_TIME / 10);
    // Reading several large groups together would fetch each one's entries many times.
    for (const together of [roots.filter((root) => !large.includes(root)), ...large.map((root) => [root])]) {
      await ledger.patiently((db) =>
        checkFamilies(
          db,
          ledger,
          together.map(({ id }) => id),
          signal,
        ),
      );
    }
  }
}
