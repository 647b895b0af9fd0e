import type { PGlite } from "@electric-sql/pglite";

const CHECKPOINT_WAL_BYTES = 64 * 1024 * 1024;

/** Roughly autovacuum's thresholds, and its guard against transaction id wraparound. */
const TABLES_DUE = `
  select oid::regclass::text as name from pg_class
  where relkind = 'r' and relpersistence <> 't' and (
    greatest(pg_stat_get_dead_tuples(oid), pg_stat_get_mod_since_analyze(oid)) > 1000 + 0.2 * reltuples
    or age(relfrozenxid) > 200000000)`;

const CHECKPOINT_DUE = `
  select from pg_control_checkpoint() where pg_current_wal_insert_lsn() - redo_lsn > ${CHECKPOINT_WAL_BYTES}`;

/** The work of autovacuum and the checkpointer, which PGlite lacks. Call it between transactions. */
export async function maintain(database: PGlite): Promise<void> {
  try {
    await database.exec("select pg_stat_force_next_flush()");
    const tables = await database.query<{ name: string }>(TABLES_DUE);
    for (const { name } of tables.rows) await database.exec(`vacuum analyze ${name}`);
    if ((await database.query(CHECKPOINT_DUE)).rows.length > 0) await database.exec("checkpoint");
  } catch {
    // What is due stays due. A full disk is better reported by the client's own statement.
  }
}
