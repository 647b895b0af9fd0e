import type { Delivered, TableWrite, Turn, Witness } from "../types.js";
import { followSource } from "./follow.js";
import { merge, type Staged } from "./merge.js";
import { inTurn, type Member, withTables } from "./parts.js";
import type { Table } from "./relations.js";
import { renameColumns, withKeyFollowed } from "./reshape.js";
import { DatabaseError } from "./sessions.js";
import type { TableSettings } from "./settings.js";
import { stage, type Work } from "./staging.js";
import { addPrimaryKey, checkNames, columnsToAdd, createTable, type Needs, targetOf } from "./target.js";
import type { Database, Dialect, Session } from "./types.js";
import { witnessOfNew } from "./witness.js";

export async function describeCreated(session: Session, name: string): Promise<Table> {
  const table = await session.describe(name);
  if (table) return table;
  throw new DatabaseError(
    "DATABASE_REFUSED",
    "the table was created, but this user may not see it. Grant SELECT on it.",
  );
}

export interface Delivering {
  settings: TableSettings;
  write: TableWrite;
  /** The table is there with all its columns, and has no rows to write. */
  unchanged?: boolean;
}

/** Creates the table or adds its missing columns, where that is allowed. */
async function prepareTable(session: Session, dialect: Dialect, { settings, shape }: Member, needs: Needs) {
  const earlier = await session.describe(settings.table);
  const renamed = earlier && (await renameColumns(session, dialect, earlier, shape));
  const found = renamed ? await session.describe(settings.table) : earlier;
  checkNames(shape, settings, found);
  const schema = !found && shape.mirror && (await session.missingSchema(settings.table));
  if (schema) await schema.create();
  const name = found?.sql ?? (await session.nameForNew(settings.table));
  const statements = found
    ? columnsToAdd(dialect, found, shape, settings)
    : [createTable(dialect, name, shape, settings, needs)];
  for (const statement of statements) await session.run(statement);
  return { table: found && statements.length === 0 ? found : await describeCreated(session, name), created: !found };
}

async function writeTables(
  session: Session,
  dialect: Dialect,
  tables: Delivering[],
  { signal, keepsLinks }: Turn,
  offset = 0,
) {
  const members = tables.map(({ settings, write, unchanged }) => ({
    settings: write.asFound ? { ...settings, emptyAsNull: false } : settings,
    shape: write,
    unchanged,
  }));
  const follower = followSource(session, dialect, members);
  const works = new Map<number, Work>();
  await inTurn(members, async (member, at) => {
    const { settings, shape, unchanged } = member;
    if (unchanged) return;
    const { table, created } = await prepareTable(session, dialect, member, follower.needsOf(at));
    member.shape = created ? { ...shape, owned: true } : { ...shape, ...withKeyFollowed(dialect, table, shape) };
    const target = targetOf(dialect, table, member.shape, settings, offset + at);
    // Marks and queries need the statements of a merge, even in a new table.
    const direct = created && session.loadNew !== undefined && !target.mark && settings.query === undefined;
    const room = follower.roomIn(at, table, created);
    works.set(at, { ...target, session, dialect, settings, created, direct, room });
  });
  await follower.dropOutdated();

  const staged: Staged[] = [];
  await inTurn(members, async ({ settings, shape: write }, at) => {
    const work = works.get(at);
    if (!work) return;
    const counts = await stage(work, write, signal);
    if (!work.mark) await follower.indexChildren(at, counts.deletes);
    if (!work.direct && counts.upserts + counts.deletes > 0) staged.push({ work, settings, write, counts });
  });
  const merged = staged.length > 0 ? await merge(session, staged, follower) : undefined;

  const witnesses: (Witness | null)[] = [];
  await inTurn(members, async ({ settings, shape }, at) => {
    const work = works.get(at);
    if (work?.created && !work.copy) await session.run(addPrimaryKey(dialect, work.table, shape.key));
    const label = merged?.reached.size && (work?.table ?? (await session.describe(settings.table)))?.label;
    const after = work && merged?.witnesses.has(work) ? merged.witnesses.get(work) : shape.witness;
    witnesses.push(label && merged?.reached.has(label) ? null : (after ?? null));
  });
  const built = await follower.build(keepsLinks);
  const results: Delivered[] = [];
  await inTurn(members, async (_member, at) => {
    const [work, { retyped, ...rest }] = [works.get(at), built(at)];
    const witness = work?.created ? await witnessOfNew(work) : retyped ? null : (witnesses[at] ?? null);
    results.push({ witness, ...rest });
  });
  return results;
}

/** Writes all the tables in one transaction. */
export function deliver(database: Database, tables: Delivering[], turn: Turn) {
  const { lock, confirm, signal } = turn;
  return withTables(database, "write", tables, signal, async (session): Promise<Delivered[]> => {
    await session.lock(lock, confirm);
    const firsts = tables.flatMap(({ settings, write }) => (write.first ? [{ settings, write: write.first }] : []));
    if (firsts.length > 0) await writeTables(session, database.dialect, firsts, turn, tables.length);
    const results = await writeTables(session, database.dialect, tables, turn);
    await confirm();
    signal.throwIfAborted();
    await session.commit();
    return results;
  });
}
