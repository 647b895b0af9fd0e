import {
  decodeRow,
  type History,
  keyColumnsIn,
  type Layout,
  layoutAt,
  loadData,
  versionsById,
} from "../../history/index.js";
import { type Change, createHasher, keyColumnsOf, type TypedRow, typedRowConverter } from "../../rows/index.js";
import { bySize, type Db, keysetBatches, unindexed, unmerged } from "../../store/index.js";
import { type PlanGroup, type Selection, selectGroups } from "./groups.js";
import { everyEntry } from "./implied.js";
import { hasText } from "./search.js";

export interface PlanEntry {
  groupId: number;
  id: number;
  key: string;
  bytes: number;
  beforeVersion: number | null;
  afterVersion: number | null;
  /** Its before or its after is a row that was read from the destination. */
  seen: boolean;
  /** For an UPDATE, the changed columns' names, each as a JSON string. */
  columns: string[] | null;
}

const entryColumns = (db: Db) =>
  db`e.group_id, e.id, e.key, e.bytes, e.before_version, e.after_version, (e.before_data is not null or e.after_data is not null) as seen, e.columns`;

/** The condition on `e` for the parts of a selection that groups can't answer. */
export function entryCondition(db: Db, pipelineId: number, { keys, column, search }: Selection) {
  // Given both conditions, Postgres would walk the index from the pipeline's first key, once for each wanted key.
  return db`${keys ? db`e.pipeline_id = ${pipelineId} and e.key = any(${keys}::text[])` : db`e.key is not null`}
    ${column === undefined ? db`` : db`and ${JSON.stringify(column)} = any(e.columns)`}
    ${search ? db`and ${hasText(db, pipelineId, search)}` : db``}`;
}

export interface EntryFilter extends Selection {
  afterId?: number;
  throughId?: number;
  batchSize?: number;
  /** Batches grow up to this size. */
  largestBatch?: number;
  /** Leave out what a draft plan replaces. */
  unreplaced?: boolean;
  /** Only those that the last delivery has a refusal for. */
  refused?: boolean;
}

/** The entries of some groups, in the order they were planned. */
export function planEntries(
  { db, pipelineId }: History,
  groups: readonly PlanGroup[],
  filter: EntryFilter = {},
): AsyncGenerator<PlanEntry[]> {
  const groupIds = selectGroups(groups, filter).map(({ id }) => id);
  const { afterId = 0, throughId = Number.MAX_SAFE_INTEGER } = filter;
  const wanted = () =>
    db`${entryCondition(db, pipelineId, filter)} ${
      filter.unreplaced
        ? db`and not exists (select from rowtrail.replaced_entries r
          where r.pipeline_id = ${pipelineId} and r.group_id = e.group_id and r.entry_id = e.id ${unmerged(db, "replacedEntry")})`
        : db``
    } ${
      filter.refused
        ? db`and (select true from rowtrail.refusals f where f.pipeline_id = ${pipelineId} and f.entry_id = e.id)`
        : db``
    }`;
  const read = (last: PlanEntry | undefined, limit: number) =>
    filter.keys
      ? db<PlanEntry[]>`
          select ${entryColumns(db)} from ${everyEntry(db, pipelineId, "key")} e
          where ${wanted()} and ${unindexed(db, "entriesByKey", "e.group_id")} = any(${groupIds}::int8[])
            and ${unindexed(db, "entriesByKey", "e.id")} > ${last?.id ?? afterId} and ${unindexed(db, "entriesByKey", "e.id")} <= ${throughId}
          order by e.id limit ${limit}`
      : db<PlanEntry[]>`
          select e.* from unnest(${groupIds}::int8[]) as wanted(id), lateral ${everyEntry(
            db,
            pipelineId,
            "id",
            (entries) => db`
            select ${entryColumns(db)} from ${entries} e
            where e.group_id = wanted.id and e.id > ${last?.id ?? afterId} and e.id <= ${throughId} and ${wanted()}
            order by e.id limit ${limit}`,
          )} e
          order by e.id limit ${limit}`;
  return keysetBatches(read, filter.batchSize, filter.largestBatch);
}

export function changedColumnsOf(entry: PlanEntry): string[] {
  return entry.columns?.map((name): string => JSON.parse(name)) ?? [];
}

/** The layout that a group's entries are shown in. */
export function layoutOfGroup(history: History, { layout, snapshot }: PlanGroup): Layout {
  return layout ?? layoutAt(history, snapshot);
}

export interface EntryRows {
  before: TypedRow | null;
  after: TypedRow | null;
}

/** Loads the entries' rows, each in the layout that it was stored under. Callers bound their size with `bySize`. */
export async function loadEntryRows(
  history: History,
  groups: ReadonlyMap<number, PlanGroup>,
  entries: readonly PlanEntry[],
): Promise<(entry: PlanEntry) => EntryRows> {
  const ids = entries.map(({ beforeVersion }) => beforeVersion).concat(entries.map(({ afterVersion }) => afterVersion));
  const versions = await versionsById(
    history,
    ids.filter((id) => id !== null),
  );
  const dataOf = await loadData(history, [...versions.values()]);
  const seen = await loadSeen(
    history.db,
    entries.filter((entry) => entry.seen),
  );
  function rowOf(entry: PlanEntry, id: number | null, seenData: string | null | undefined): TypedRow | null {
    const group = groups.get(entry.groupId);
    if (group && typeof seenData === "string") return decodeRow(layoutOfGroup(history, group), seenData);
    const version = id === null ? undefined : versions.get(id);
    const data = dataOf(version);
    return version && data !== null ? decodeRow(layoutAt(history, version.snapshot), data) : null;
  }
  return (entry) => ({
    before: rowOf(entry, entry.beforeVersion, seen.get(entry.id)?.beforeData),
    after: rowOf(entry, entry.afterVersion, seen.get(entry.id)?.afterData),
  });
}

interface Seen {
  id: number;
  beforeData: string | null;
  afterData: string | null;
}

async function loadSeen(db: Db, entries: readonly PlanEntry[]): Promise<Map<number, Seen>> {
  if (entries.length === 0) return new Map();
  const rows = await db<Seen[]>`
    select e.* from unnest(${entries.map(({ groupId }) => groupId)}::int8[], ${entries.map(({ id }) => id)}::int8[])
      as wanted(group_id, id), lateral (
        select id, before_data, after_data from rowtrail.plan_entries e
        where e.group_id = wanted.group_id and e.id = wanted.id ${unmerged(db, "seenRows")}) e`;
  return new Map(rows.map((row) => [row.id, row]));
}

export interface PlannedChange {
  id: number;
  group: PlanGroup;
  change: Change;
  bytes: number;
}

/** Shows an entry in the columns of the snapshot that it was planned from. */
function changeBuilder(
  history: History,
  layout: Layout,
): (group: PlanGroup, entry: PlanEntry, rows: EntryRows) => Change {
  const hasher = createHasher(layout.columns, layout.rules);
  // A table as it was found may have other names, and its entries still have the pipeline's keys.
  const keyed = layout.firstSnapshot === 0 ? layoutAt(history, history.newest.number) : layout;
  const keyColumns = keyColumnsOf(keyed.columns, keyed.key);
  const convert = typedRowConverter(layout.columns);
  const shown = (row: TypedRow | null) => row && { columns: layout.columns, cells: convert(row) };
  return ({ kind }, entry, rows) => {
    const [before, after] = [shown(rows.before), shown(rows.after)];
    const columns = entry.columns
      ? changedColumnsOf(entry)
      : hasher.differing(before?.cells ?? null, after?.cells ?? null).map((index) => layout.columns[index]?.name ?? "");
    return {
      kind,
      key: entry.key,
      keyColumns: keyed.otherKeys ? keyColumnsIn(keyed, entry.key) : keyColumns,
      before,
      after,
      columns,
      beforePruned: kind !== "ADD" && !before,
    };
  };
}

/** Open `history` after reading `groups`, so that it knows their snapshots. */
export async function* plannedChanges(
  history: History,
  groups: readonly PlanGroup[],
  filter: EntryFilter = {},
): AsyncGenerator<PlannedChange[]> {
  const byId = new Map(groups.map((group) => [group.id, group]));
  const layouts = new Set(groups.map((group) => layoutOfGroup(history, group)));
  const builders = new Map([...layouts].map((layout) => [layout, changeBuilder(history, layout)]));
  for await (const entries of planEntries(history, groups, filter)) {
    for (const batch of bySize(entries, ({ bytes }) => bytes)) {
      const rowsOf = await loadEntryRows(history, byId, batch);
      yield batch.flatMap((entry) => {
        const group = byId.get(entry.groupId);
        const change = group && builders.get(layoutOfGroup(history, group))?.(group, entry, rowsOf(entry));
        // Only an erasure while this is being read leaves an entry without its row.
        if (!group || !change || (change.kind !== "DELETE" && !change.after)) return [];
        return [{ id: entry.id, group, change, bytes: entry.bytes }];
      });
    }
  }
}

/** For each key, the version that was last delivered for it, if one was. */
export async function lastDelivered(
  { db, pipelineId }: History,
  keys: readonly string[],
): Promise<Map<string, number>> {
  if (keys.length === 0) return new Map();
  const rows = await db<{ key: string; afterVersion: number }[]>`
    select e.* from unnest(${keys}::text[]) as wanted(key), lateral (
      select key, after_version from ${everyEntry(db, pipelineId, "key")} e
      where pipeline_id = ${pipelineId} and e.key = wanted.key collate "C"
        and (select state from rowtrail.plan_groups g where g.id = e.group_id) = 'DELIVERED'
      order by id desc limit 1) e
    where after_version is not null`;
  return new Map(rows.map(({ key, afterVersion }) => [key, afterVersion]));
}
