import { quote as quoted } from "../../base/index.js";
import { HIDDEN_ROWS, partlyHidden, type Side } from "../database/hidden.js";
import type { Client } from "./client.js";
import { literal } from "./dialect.js";
import { inDatabaseOf, parseName } from "./names.js";
import type { Reached } from "./reach.js";

async function refuseFilters(client: Client, { id, label }: Reached, side: Side): Promise<void> {
  const [[policy] = []] = await client.run(
    `SELECT SCHEMA_NAME(p.schema_id) + N'.' + p.name FROM sys.security_policies AS p
     JOIN sys.security_predicates AS f ON f.object_id = p.object_id
     WHERE p.is_enabled = 1 AND f.predicate_type = 0 AND f.target_object_id = ${id}`,
  );
  if (!policy) return;
  throw partlyHidden(
    side,
    `the security policy ${quoted(policy)} can hide rows of ${label}, which ${HIDDEN_ROWS[side]}`,
    "Use a table without such a policy",
  );
}

async function refuseMasks(client: Client, { id, label, wanted }: Reached, side: Side): Promise<void> {
  // UNMASK can be granted on less than a database only from SQL Server 2022 on.
  const table = `QUOTENAME(OBJECT_SCHEMA_NAME(${id})) + N'.' + QUOTENAME(OBJECT_NAME(${id}))`;
  const masked = await client.run(
    `SELECT c.name, QUOTENAME(USER_NAME()), HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK'),
       HAS_PERMS_BY_NAME(${table}, 'OBJECT', 'UNMASK', c.name, 'COLUMN')
     FROM sys.columns AS c WHERE c.object_id = ${id} AND c.is_masked = 1 ORDER BY c.column_id`,
  );
  const hidden = masked.filter(
    ([name, , ...allowed]) => !allowed.includes("1") && (wanted.has("*") || wanted.has(name?.toLowerCase() ?? "")),
  );
  if (hidden.length === 0) return;
  const names = hidden.map(([name]) => quoted(name ?? "")).join(", ");
  throw partlyHidden(
    side,
    `${label} masks ${names} for this user, so the masks would be taken for the values`,
    `Run GRANT UNMASK TO ${hidden[0]?.[1]}; or leave out what is masked with a query`,
  );
}

/**
 * The catalog shows policies only to users with VIEW DEFINITION. For others, one shows in a table that stores more
 * rows than they can count. Both counts include uncommitted rows, and a table that is being written proves nothing.
 */
export async function refuseShortfall(client: Client, table: string, side: Side): Promise<void> {
  if (client.babelfish) return;
  await inDatabaseOf(client, parseName(table), async (local) => {
    // Memory-optimized tables have no counts there, and those of a columnstore (compression 3 or 4) are rough.
    const storedRows = `SELECT SUM(rows), QUOTENAME(USER_NAME()) FROM sys.partitions
      WHERE object_id = OBJECT_ID(${literal(local)}) AND index_id < 2 AND data_compression < 3
        AND HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') = 0`;
    const [[stored, user] = []] = await client.run(storedRows);
    if (!Number(stored)) return;
    const [[seen] = []] = await client.run(`SELECT COUNT_BIG(*) FROM ${local} WITH (READUNCOMMITTED)`);
    if (Number(seen) >= Number(stored) || (await client.run(storedRows))[0]?.[0] !== stored) return;
    throw partlyHidden(
      side,
      `this user sees ${seen} of its ${stored} rows. A security policy may hide the rest, which ${HIDDEN_ROWS[side]}`,
      `Run GRANT VIEW DEFINITION TO ${user}, so that Rowtrail can tell`,
    );
  });
}

/** Throws if the catalog shows that rows or values of these objects are hidden from this user. */
export async function refusePolicies(client: Client, objects: Reached[], side: Side): Promise<void> {
  for (const object of objects.filter(({ type }) => type === "U" || type === "V")) {
    await inDatabaseOf(client, { database: object.database, table: "any" }, async () => {
      // Babelfish has no security policies, nor their catalog.
      if (!client.babelfish) await refuseFilters(client, object, side);
      await refuseMasks(client, object, side);
    });
  }
}
