// Which transactions a snapshot sees, and which are writing. Ids are 64 bits here, and the log's are 32.

import type { Ask } from "../ask.js";

export interface Snapshot {
  /** The id that a 32-bit one stands for. */
  widen(xid: number): bigint;
  /** Whether a transaction had ended. Not for the id of a savepoint. */
  sees(xid: bigint): boolean;
}

/** From the text of `pg_current_snapshot()`. */
export function snapshotOf(text: string): Snapshot {
  const [, end = "0", running = ""] = text.split(":");
  const [xmax, open] = [BigInt(end), new Set(running.split(","))];
  return {
    widen: (xid) => xmax + BigInt.asIntN(32, BigInt(xid) - xmax),
    sees: (xid) => xid < xmax && !open.has(String(xid)),
  };
}

// A transaction keeps its locks until every new snapshot sees it, even while its commit waits for a standby.
const WRITERS = `
WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
SELECT t.relation, (array_agg(x.transactionid::text ORDER BY age(x.transactionid) DESC))[1], pg_current_snapshot()
FROM locks t JOIN locks x ON x.virtualtransaction = t.virtualtransaction AND x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock'
WHERE t.locktype = 'relation' AND t.mode IN ('RowExclusiveLock', 'AccessExclusiveLock') AND t.relation = ANY ($1::text::oid[])
  AND t.database = (SELECT oid FROM pg_database WHERE datname = current_database())
GROUP BY t.relation, t.virtualtransaction`;

/** The open transactions that may have written to these tables. */
export async function writersOf(ask: Ask, tables: readonly string[]): Promise<{ table: string; xid: string }[]> {
  const rows = tables.length > 0 ? await ask(WRITERS, `{${tables}}`) : [];
  return rows.map(([table, xid, now]) => ({
    table: table ?? "",
    xid: String(snapshotOf(now ?? "").widen(Number(xid))),
  }));
}

/** Those of them that have the status. One that is too old to tell counts as committed. */
export async function withStatus(ask: Ask, xids: readonly string[], status: "in progress" | "committed") {
  if (xids.length === 0) return [];
  // An id from the future, as after a restore, would be an error.
  const found = await ask(
    `SELECT x FROM unnest($1::text::xid8[]) AS x WHERE $2 = CASE
       WHEN x >= pg_snapshot_xmax(pg_current_snapshot()) THEN 'in progress' ELSE coalesce(pg_xact_status(x), 'committed') END`,
    `{${xids}}`,
    status,
  );
  return found.map(([xid]) => xid ?? "");
}
