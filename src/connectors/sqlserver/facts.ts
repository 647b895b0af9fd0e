import type { ReadFacts } from "../types.js";
import type { Client } from "./client.js";
import { literal } from "./dialect.js";
import { isolationLevel, READ_COMMITTED, readsVersions, SERIALIZABLE, SNAPSHOT } from "./isolation.js";
import type { Reach } from "./reach.js";

/** Hints and settings that overrule the transaction's isolation, and ways to read what lies outside it. */
const ESCAPES = `nolock readuncommitted readpast readcommitted readcommittedlock repeatableread isolation
  openquery openrowset opendatasource`.split(/\s+/);

/** `oneStatement` is false for a batch or a procedure. */
async function isOneMoment(client: Client, reach: Reach, oneStatement: boolean): Promise<boolean> {
  if (reach.unseen || ESCAPES.some((word) => reach.words.has(word))) return false;
  const level = await isolationLevel(client);
  if (level === SNAPSHOT || level === SERIALIZABLE) return true;
  // READ_COMMITTED_SNAPSHOT gives each statement its own moment, those inside a function too.
  if (level !== READ_COMMITTED || !oneStatement) return false;
  if (reach.objects.some(({ type }) => !["U", "V", "IF", "SN"].includes(type))) return false;
  const databases = new Set([undefined, ...reach.objects.map(({ database }) => database)]);
  const names = [...databases].map((name) => (name === undefined ? "DB_NAME()" : literal(name)));
  return readsVersions(client, names);
}

/**
 * The last commit that this replica of an availability group has, if this user may ask. @@DBTS won't do: it moves only
 * with rowversion columns, and before they are committed.
 */
export async function positionOf(client: Client): Promise<ReadFacts["position"]> {
  const [[inGroup] = []] = await client.run("SELECT CAST(SERVERPROPERTY('IsHadrEnabled') AS int)");
  if (inGroup !== "1") return undefined;
  const [[lineage, order] = []] = await client.run(
    `IF HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER STATE') = 1
       SELECT CONVERT(varchar(36), group_database_id), CONVERT(varchar(25), last_commit_lsn)
       FROM sys.dm_hadr_database_replica_states WHERE database_id = DB_ID() AND is_local = 1 AND last_commit_lsn > 0`,
  );
  return lineage && order ? { lineage, order } : undefined;
}

/** What is known of a read that is about to start. */
export async function factsOf(client: Client, reach: Reach, oneStatement: boolean): Promise<ReadFacts> {
  return { position: await positionOf(client), mayMiss: !(await isOneMoment(client, reach, oneStatement)) };
}
