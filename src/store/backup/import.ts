import { open } from "node:fs/promises";
import { pipeline as pipe } from "node:stream/promises";
import { quote, RowtrailError } from "../../base/index.js";
import { migrateTo, newestFormat } from "../migrate.js";
import type { Transaction } from "../sql.js";
import { only, type Store } from "../store.js";
import { backupError } from "./files.js";
import { badBackup, type Frame, readFrames } from "./frames.js";
import { type Contents, contentsOf, identifier, listTables, qualified, type StoreTable } from "./tables.js";

async function requireEmpty(tx: Transaction): Promise<void> {
  const refuseIfUsed = async () => {
    const [used] = await tx<{ name: string }[]>`select name from rowtrail.pipelines order by name limit 1`;
    if (!used) return;
    const advice = "Point DATABASE_URL at a new database, or move the folder .rowtrail away.";
    throw new RowtrailError(
      "STORE_NOT_EMPTY",
      `The store isn't empty: it has the pipeline ${quote(used.name)}. ${advice}`,
    );
  };
  // A store that is in use is refused without first making its users wait for the lock.
  await refuseIfUsed();
  await tx`lock table rowtrail.pipelines in access exclusive mode`;
  await refuseIfUsed();
}

/** Takes an empty store back to an older format. The schema stays, since its owner may be unable to make one. */
async function rebuildAs(tx: Transaction, format: number): Promise<void> {
  const objects = await tx<{ kind: string; names: string }[]>`
    select kind, string_agg(name, ', ') as names from (
      select case relkind when 'v' then 'view' else 'table' end as kind, format('rowtrail.%I', relname) as name
      from pg_class where relnamespace = 'rowtrail'::regnamespace and relkind in ('r', 'v')
      union all select 'function', oid::regprocedure::text from pg_proc where pronamespace = 'rowtrail'::regnamespace) o
    group by kind order by kind desc`;
  for (const { kind, names } of objects) await tx.unsafe(`drop ${kind} ${names}`);
  await migrateTo(tx, format);
}

function tableWith(tables: readonly StoreTable[], name: string, columns: readonly string[]): StoreTable {
  const table = tables.find((each) => each.name === name);
  if (table && columns.every((column) => table.columns.some((each) => each.name === column))) return table;
  throw badBackup(`Its table ${quote(name)} doesn't belong to its format. Export it again with a released Rowtrail.`);
}

async function load(tx: Transaction, tables: readonly StoreTable[], { head, body }: Frame): Promise<void> {
  if (head.type === "rows") {
    const table = tableWith(tables, head.table, head.columns);
    const copy = tx.unsafe(`copy ${qualified(table)} (${head.columns.map(identifier).join(", ")}) from stdin`);
    await pipe([body], await copy.writable());
  } else if (head.type === "sequence") {
    const table = tableWith(tables, head.table, [head.column]);
    await tx.unsafe(`alter table ${qualified(table)} alter ${identifier(head.column)} restart with ${head.last + 1}`);
  }
}

async function importFrames(tx: Transaction, frames: AsyncGenerator<Frame, void>, signal?: AbortSignal) {
  const start = (await frames.next()).value?.head;
  const newest = newestFormat();
  if (start?.type !== "start") throw badBackup("It is damaged at its start. Use another backup.");
  if (start.format > newest) {
    const formats = `format ${start.format}; this program knows ${newest}`;
    throw badBackup(`Rowtrail ${quote(start.rowtrail)} wrote it (${formats}). Upgrade Rowtrail.`);
  }
  await tx`select set_config('idle_in_transaction_session_timeout', '5min', true)`;
  await requireEmpty(tx);
  if (start.format < newest) await rebuildAs(tx, start.format);
  const tables = await listTables(tx);
  // The triggers would take sealed rows for forgeries. A table's owner may switch them off, and nobody else sees it.
  for (const table of tables) await tx.unsafe(`alter table ${qualified(table)} disable trigger user`);
  const rows = new Map<string, number>();
  for await (const frame of frames) {
    signal?.throwIfAborted();
    await load(tx, tables, frame);
    const { head } = frame;
    if (head.type === "rows") rows.set(head.table, (rows.get(head.table) ?? 0) + head.count);
  }
  for (const table of tables) {
    await tx.unsafe(`alter table ${qualified(table)} enable trigger user`);
    const { count } = only(await tx.unsafe<{ count: number }[]>(`select count(*) from ${qualified(table)}`));
    if (count !== (rows.get(table.name) ?? 0))
      throw badBackup(`It lacks rows of ${quote(table.name)}. Use another backup.`);
  }
  await migrateTo(tx, newest);
  await tx.unsafe(`analyze ${(await listTables(tx)).map(qualified).join(", ")}`);
  return contentsOf(rows);
}

/** Loads a backup into an empty store in one transaction, and brings it to the newest format. */
export async function importStore({ sql }: Pick<Store, "sql">, path: string, signal?: AbortSignal): Promise<Contents> {
  try {
    const file = await open(path);
    return await sql.begin((tx) => importFrames(tx, readFrames(file), signal)).finally(() => file.close());
  } catch (error) {
    throw backupError(path, error);
  }
}
