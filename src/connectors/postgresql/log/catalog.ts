// The tables that a plan stands for, and how each is published.

import { hash } from "node:crypto";
import type { LogPlan } from "../../change-log.js";
import { OWN_SCHEMAS } from "../../database/moment.js";
import { DatabaseError } from "../../database/sessions.js";
import type { Ask } from "../ask.js";
import { HAS_HEIRS } from "../catalog.js";
import { spellings } from "../dialect.js";
import { listTables } from "../listing.js";

/** A table that stores rows: a plain one, or a partition. */
export interface Leaf {
  oid: string;
  sql: string;
  /** Why publishing it would fail, or would make its writers fail, and what to do. */
  unfit: string | undefined;
  /** The role that this user would have to be in, to publish it. */
  foreignOwner: string | undefined;
  /** Names its entry in the publication, and differs after any change to either. */
  entry: string | undefined;
  /** Its updates can't fail for the lack of a key. */
  wholeIdentity: boolean;
}

export interface KeyColumn {
  name: string;
  /** The schema of the `=` that its index knows. */
  operators: string;
}

export interface LogTable {
  oid: string;
  sql: string;
  leaves: Leaf[];
  /** Its replica identity's index, or else its primary key. */
  key: KeyColumn[];
  /** Differs once the log may have spelled a key otherwise, even if that was undone. */
  keyVersion: string;
}

/**
 * Of the table `c`: Postgres refuses to update or delete from a published table without this. A deferrable primary key
 * doesn't count, nor from version 18 on an identity with a generated column.
 */
export const HAS_IDENTITY = `(EXISTS (
  SELECT FROM (SELECT i.indkey::int2[] AS columns FROM pg_index i
      WHERE i.indrelid = c.oid AND i.indisvalid AND i.indislive AND i.indimmediate
        AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
    UNION ALL SELECT NULL WHERE c.relreplident = 'f') AS k
  WHERE current_setting('server_version_num')::int < 180000 OR NOT EXISTS (
    SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated <> '' AND NOT a.attisdropped
      AND (k.columns IS NULL OR a.attnum = ANY (k.columns)))))`;

/** Of the publication `p`: it sends every kind of change, under the name of the partition. */
export const SENDS_ALL = "p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND NOT p.pubviaroot";

/** Of its entry `r`: with no row filter and no list of columns. */
export const IS_WHOLE = "to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL";

const MEMBERS = `
WITH RECURSIVE family (root, oid, alone) AS (
  SELECT c.oid, c.oid, c.relhassubclass AND ${HAS_HEIRS} FROM pg_class c WHERE c.oid = ANY ($1::text::oid[])
  UNION SELECT f.root, i.inhrelid, false FROM family f JOIN pg_inherits i ON i.inhparent = f.oid WHERE NOT f.alone)
SELECT f.root, c.oid, format('%s.%I', c.relnamespace::regnamespace, c.relname), c.relkind, c.relpersistence, ${HAS_IDENTITY},
  c.relreplident, CASE WHEN NOT pg_has_role(c.relowner, 'USAGE') THEN c.relowner::regrole::text END,
  (SELECT concat_ws('.', p.oid, p.xmin, r.oid, r.xmin) FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
   WHERE p.pubname = $2 AND r.prrelid = c.oid AND ${SENDS_ALL} AND ${IS_WHOLE}),
  concat_ws(' ', c.xmin, (SELECT sum(a.xmin::text::int8) FROM pg_attribute a WHERE a.attrelid = c.oid),
    (SELECT sum(i.indexrelid::int8) FROM pg_index i WHERE i.indrelid = c.oid),
    (SELECT sum(k.xmin::text::int8) FROM pg_constraint k WHERE k.conrelid = c.oid)),
  pg_stat_get_tuples_inserted(c.oid) + pg_stat_get_tuples_updated(c.oid) + pg_stat_get_tuples_deleted(c.oid)
FROM family f JOIN pg_class c USING (oid) ORDER BY f.root, c.oid`;

const KEYS = `
SELECT c.oid, a.attname, o.oprnamespace::regnamespace,
  concat_ws('.', a.attnum, a.xmin, (SELECT sum(e.xmin::text::int8) FROM pg_enum e WHERE e.enumtypid IN (y.oid, y.typbasetype)))
FROM pg_class c
JOIN pg_index i ON i.indexrelid = (SELECT x.indexrelid FROM pg_index x
  WHERE x.indrelid = c.oid AND x.indisvalid AND (x.indisreplident OR x.indisprimary) ORDER BY x.indisreplident DESC LIMIT 1)
CROSS JOIN generate_series(0, i.indnkeyatts - 1) AS n
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = i.indkey[n]
JOIN pg_type y ON y.oid = a.atttypid
JOIN pg_opclass k ON k.oid = i.indclass[n]
JOIN pg_amop m ON m.amopfamily = k.opcfamily AND m.amoplefttype = k.opcintype AND m.amoprighttype = k.opcintype AND m.amopstrategy = 3
JOIN pg_operator o ON o.oid = m.amopopr
WHERE c.oid = ANY ($1::text::oid[]) ORDER BY c.oid, n`;

function whyUnfit(sql: string, kind: string, persistence: string, identified: boolean): string | undefined {
  if (kind !== "r") return `${sql} is a foreign table, whose changes aren't in the log`;
  if (persistence !== "p") return `${sql} is unlogged. Run ALTER TABLE ${sql} SET LOGGED`;
  if (identified) return undefined;
  const advice = `Give it a primary key that isn't deferrable, or run ALTER TABLE ${sql} REPLICA IDENTITY`;
  return `${sql} has no replica identity, so publishing it would make its updates fail. ${advice} DEFAULT, USING INDEX or FULL`;
}

/** By their ids. `versions` and `writes` differ once a table was altered, and some seconds after it was written to. */
export async function describeForLog(ask: Ask, oids: readonly string[], publication: string) {
  const tables = new Map<string, LogTable & { versions: string[]; writes: string[] }>();
  for (const oid of oids)
    tables.set(oid, { oid, sql: "", leaves: [], key: [], keyVersion: "", versions: [], writes: [] });
  // Compiling these takes longer than running them.
  await ask("SET LOCAL jit = off");
  for (const row of await ask(MEMBERS, `{${oids}}`, publication)) {
    const [
      root = "",
      oid = "",
      sql = "",
      kind = "",
      persistence = "",
      identified,
      identity,
      owner,
      entry,
      version,
      writes,
    ] = row.map((cell) => cell ?? undefined);
    const table = tables.get(root);
    if (!table) continue;
    if (oid === root) table.sql = sql;
    table.versions.push(`${oid} ${sql} ${version} ${entry}`);
    table.writes.push(writes ?? "");
    if (kind === "p") continue;
    const unfit = whyUnfit(sql, kind, persistence, identified === "t");
    table.leaves.push({ oid, sql, unfit, foreignOwner: owner, entry, wholeIdentity: identity === "f" });
  }
  for (const [oid, name, operators, version] of await ask(KEYS, `{${oids}}`)) {
    const table = tables.get(oid ?? "");
    if (!table) continue;
    table.key.push({ name: name ?? "", operators: operators ?? "" });
    table.keyVersion += ` ${version}`;
  }
  return [...tables.values()];
}

async function rootsOf(ask: Ask, { tables }: LogPlan): Promise<{ oid: string; logged: boolean }[]> {
  if (typeof tables === "string") {
    const found = await ask(
      "SELECT oid, relkind IN ('r', 'p') FROM pg_class WHERE oid = coalesce(to_regclass($1), to_regclass($2))",
      ...spellings(tables),
    );
    if (found[0]?.[1] !== "f") return found.map(([oid]) => ({ oid: oid ?? "", logged: true }));
    const fault = `${tables} is a view or a foreign table, whose changes aren't in the log`;
    throw new DatabaseError("BAD_CONFIG", `${fault}. Name a table, or remove read: log from sourceConfig.`);
  }
  const [[schema] = []] = await ask("SELECT current_schema(), set_config('jit', 'off', true)");
  return (await listTables(ask)).flatMap((table) => {
    const how = OWN_SCHEMAS.includes(table.schema) ? undefined : tables(table, schema ?? "public");
    return how ? { oid: table.oid, logged: how === "log" } : [];
  });
}

export const whyUnpublished = ({ leaves }: LogTable) => leaves.find(({ unfit }) => unfit)?.unfit;
export const isPublished = ({ leaves }: LogTable) => leaves.every(({ entry, unfit }) => entry && !unfit);

export interface Planned {
  /** Those with `read: log`. */
  tables: LogTable[];
  /** Of those that can be published whole. */
  leaves: Leaf[];
  /** When the server started. A copy of its files that was put back shows in nothing else. */
  started: string;
  shape: string;
}

export async function readPlanned(ask: Ask, plan: LogPlan): Promise<Planned> {
  const roots = await rootsOf(ask, plan);
  const logged = new Set(roots.filter((root) => root.logged).map(({ oid }) => oid));
  const all = await describeForLog(
    ask,
    roots.map(({ oid }) => oid),
    plan.name ?? "",
  );
  const [[started, labels] = []] = await ask(
    "SELECT extract(epoch FROM pg_postmaster_start_time()), (SELECT sum(xmin::text::int8) FROM pg_enum)",
  );
  const tables = all.filter(({ oid }) => logged.has(oid));
  const shapes = all.map((table) => [table.versions, logged.has(table.oid) && isPublished(table) ? [] : table.writes]);
  return {
    tables,
    leaves: tables.filter((table) => !whyUnpublished(table)).flatMap(({ leaves }) => leaves),
    started: started ?? "",
    shape: hash("sha256", JSON.stringify([started, labels, shapes])),
  };
}
