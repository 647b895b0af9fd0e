// How tables join and leave a group. Every function here needs the group's lease.

import { isDeepStrictEqual } from "node:util";
import { allOf, quote, RowtrailError, within } from "../base/index.js";
import { belongsToGroup, type GroupConfig, isGroup, type PipelineConfig, type TableName } from "../config/index.js";
import type { Source, TableDefinition } from "../connectors/index.js";
import { allRolledBack, destinationOf, eachTable, openIntents } from "../delivery/index.js";
import {
  editsOf,
  historyEvent,
  listPipelines,
  membersOf,
  newPipeline,
  type Pipeline,
  pipelineCreated,
  relativesOf,
} from "../history/index.js";
import {
  type Db,
  type Lease,
  lockLog,
  lockStore,
  type NewEvent,
  record,
  type Store,
  type Transaction,
  withLease,
} from "../store/index.js";
import { discoverGroup, type Member } from "./discover.js";
import { type StoredTable, tablesOf } from "./members.js";
import { isUnfinished, type Run, tableRuns, unfinishedRuns } from "./runs.js";
import { enlisted, refuseDuringRestore, runFinished } from "./transitions.js";

/** A table as a run finds it. */
export interface FoundTable extends StoredTable {
  /** In a group: where to read it at the group's moment, and what it is like. */
  at?: { source: Source; definition: TableDefinition };
  place?: TableName;
  /** The store doesn't know it yet. */
  isNew?: boolean;
}

export interface Found {
  tables: FoundTable[];
  /** Those that the group has, and the source doesn't. */
  vanished: StoredTable[];
  /** Ends the moment, which keeps the source's tables from being altered. */
  close(): Promise<void>;
}

const placeOf = ({ schema, name, inDefaultSchema }: TableName): TableName => ({ schema, name, inDefaultSchema });

/** Two that write one table would each undo the other's work. */
async function refuseOtherGroups(db: Db, group: GroupConfig, members: readonly Member[]): Promise<void> {
  if (!group.destination || group.beside.groups.length < 2) return;
  const [taken] = await db<{ name: string }[]>`
    select p.name from rowtrail.pipelines g join rowtrail.pipelines p on p.group_id = g.id
    join rowtrail.destinations on pipeline_id = p.id
    where g.name = any(${group.beside.groups.filter((name) => name !== group.name)}::text[])
      and identity = any(${members.map(({ config }) => destinationOf(config).identity)}::text[])
      and p.name <> all(${members.flatMap(({ config }) => config.renamedFrom ?? [])}::text[])
    limit 1`;
  if (!taken) return;
  const advice = "Give each group a destinationConfig.schema of its own, or leave the table out of one.";
  throw new RowtrailError("SHARED_ROWS", `It would write the same table as ${quote(taken.name)}. ${advice}`);
}

/** Opens the source, and finds its tables. One that the store doesn't know gets an id, and nothing is logged. */
export async function findTables(lease: Lease, config: PipelineConfig): Promise<Found> {
  const { db, signal } = lease;
  const known = await tablesOf(lease, config);
  if (!isGroup(config)) return { tables: known, vanished: [], close: async () => {} };
  const stored = new Map((await listPipelines(db)).filter(({ isGroup }) => !isGroup).map((each) => [each.name, each]));
  const { moment, members } = await discoverGroup(config, { stored: [...stored.keys()], signal });
  try {
    await refuseOtherGroups(db, config, members);
    const tables = await eachTable(members, async ({ config, definition, table }) => {
      const earlier = stored.get(config.name) ?? stored.get(config.renamedFrom ?? "");
      const pipeline = earlier ?? (await newPipeline(db, config));
      const at = { source: moment.source(config.source.config), definition };
      return {
        lease: { ...lease, pipelineId: pipeline.id },
        config,
        pipeline,
        at,
        place: placeOf(table),
        isNew: !earlier,
      };
    });
    const ids = new Set(tables.map(({ pipeline }) => pipeline.id));
    const vanished = known.filter(
      ({ pipeline: { id, sourceTable, sealedSnapshot } }) =>
        !ids.has(id) && sealedSnapshot > 0 && sourceTable !== null && belongsToGroup(config, sourceTable, []),
    );
    return { tables, vanished, close: moment.close };
  } catch (error) {
    await moment.close();
    throw error;
  }
}

/** A pipeline that is taken into a group ends its own work first. Its queued syncs would never run. */
async function released(tx: Transaction, { id, name }: Pipeline, by: string): Promise<NewEvent[]> {
  await refuseDuringRestore(tx, id).catch((error: unknown) => Promise.reject(within(`Pipeline ${quote(name)}`, error)));
  return allOf(
    (await unfinishedRuns(tx, id)).map((run) => runFinished(tx, run, { status: "CANCELLED", cancelledBy: by })),
  );
}

/** Makes the store agree with what was found, and gives each table its part of the run. Returns their runs' ids. */
export async function enlistTables(
  store: Store,
  lease: Lease,
  config: PipelineConfig,
  run: Run,
  { tables, vanished }: Found,
): Promise<Map<number, string>> {
  const { db, ownerId: group } = lease;
  if (!isGroup(config)) return new Map([[group, run.id]]);
  const joined = ({ pipeline, place }: FoundTable) =>
    !place || (pipeline.groupId === group && isDeepStrictEqual(pipeline.sourceTable, place))
      ? []
      : [historyEvent("JoinedGroup", { pipelineId: pipeline.id }, { group, name: config.name, table: place })];
  const adopted = tables.filter(({ pipeline, isNew }) => !isNew && pipeline.groupId !== group);
  for (const table of adopted) {
    await withLease(store, table.pipeline.id, { signal: lease.signal }, (own) =>
      record(own, async (tx) => {
        await lockLog(tx, table.pipeline.id, group);
        return [...(await released(tx, table.pipeline, run.triggeredBy)), ...joined(table)];
      }),
    );
  }
  const ids = [...tables, ...vanished].map(({ pipeline }) => pipeline.id);
  const leaving = (await membersOf(db, group)).filter(({ id }) => !ids.includes(id));
  const runIds = new Map<number, string>();
  await record(lease, async (tx) => {
    await lockStore(tx, "registering");
    await lockLog(tx, group);
    const earlier = await tableRuns(tx, run.id);
    const fresh = await enlisted(
      tx,
      run,
      ids.filter((id) => !earlier.some(({ pipelineId }) => pipelineId === id)),
    );
    for (const { id, pipelineId } of [...earlier, ...fresh.map((each) => each.run)]) runIds.set(pipelineId, id);
    // Without the table that leaves, sending the rest again would be half a delivery.
    const intents = leaving.length > 0 ? await openIntents(tx, await relativesOf(tx, group)) : [];
    const dropped = earlier.filter((each) => isUnfinished(each) && !ids.includes(each.pipelineId));
    return [
      ...(await allRolledBack(tx, intents, false)),
      ...(await allOf(dropped.map((each) => runFinished(tx, each, { status: "CANCELLED" })))),
      ...leaving.map(({ id }) => historyEvent("LeftGroup", { pipelineId: id }, { name: config.name })),
      ...tables.flatMap((table) => [
        ...(table.isNew ? [pipelineCreated(table.pipeline, table.config)] : editsOf(table.pipeline, table.config)),
        ...(adopted.includes(table) ? [] : joined(table)),
      ]),
      ...fresh.flatMap(({ events }) => events),
    ];
  });
  return runIds;
}
