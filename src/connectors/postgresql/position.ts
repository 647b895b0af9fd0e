import type { ReadFacts } from "../types.js";
import type { Ask } from "./ask.js";

type Position = ReadFacts["position"];

// The write position, not the insert position, which a replica that has everything may never reach.
const POSITION = `SELECT system_identifier, pg_is_in_recovery(),
  CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - '0/0'
  FROM pg_control_system()`;

async function now(ask: Ask): Promise<{ position: Position; isReplica: boolean }> {
  await ask("SAVEPOINT wal_position");
  // Any user may ask, unless an administrator or a hosted service has taken that away.
  const [[lineage, isReplica, order] = []] = await ask(POSITION).catch(() => ask("ROLLBACK TO wal_position"));
  return { position: lineage && order ? { lineage, order } : undefined, isReplica: isReplica === "t" };
}

/**
 * Call it just before a read, and its result after. No WAL position belongs to a snapshot exactly, so each side errs
 * towards caution: a replica's is from before the read, and claims nothing that the read lacks; a primary's is from
 * after it, so that a replica which has come that far has everything that was read.
 */
export async function startPosition(ask: Ask): Promise<() => Promise<Position>> {
  const { position, isReplica } = await now(ask);
  return async () => (isReplica || !position ? position : (await now(ask)).position);
}
