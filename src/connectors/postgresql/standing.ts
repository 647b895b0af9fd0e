// All that can change a table's rows, or their text, without writing them. A cursor holds only while this stays the same.

import { hash } from "node:crypto";
import type { Table } from "../database/relations.js";
import type { Ask } from "./ask.js";

/** A table that stores some of a table's rows: itself, a partition or a child. */
export interface Member {
  oid: string;
  blocks: number;
}

export interface TableStanding {
  /** Why its rows can change without a trace. */
  reason?: string;
  /** A digest of its columns, their types and labels, and its partitions. */
  definition: string;
  /** A digest of its file nodes, which TRUNCATE, VACUUM FULL and other rewrites change. */
  files: string;
  /** By id, so in the same order for as long as `definition` is the same. */
  members: Member[];
  /** An estimate. */
  rows: number;
}

export interface Standing {
  /** A digest of the cluster, its timeline and the database. */
  server: string;
  /** A digest of when the server last started, or recovered from a crash. */
  started: string;
  /** The snapshot's first transaction that may be running, and the first that hadn't started. */
  xmin: bigint;
  xmax: bigint;
  /** By `Table.sql`. */
  tables: Map<string, TableStanding>;
}

const digest = (value: unknown) => hash("sha256", JSON.stringify(value), "base64url").slice(0, 22);

const KIND = `SELECT version(), current_setting('server_version_num')::int >= 140000,
  has_function_privilege('pg_control_system()', 'EXECUTE') AND has_function_privilege('pg_control_checkpoint()', 'EXECUTE'),
  EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')`;

const CONTROL = "(SELECT system_identifier || ' ' || timeline_id FROM pg_control_system(), pg_control_checkpoint())";

// A server that is put back from a copy hands out the same ids again, and can't do so without a start. So may one that
// lost commits in a crash, which resets the statistics and not the time of the start.
const server = (control: string) => `
  SELECT pg_snapshot_xmin(s), pg_snapshot_xmax(s),
    concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time())),
    concat_ws(' ', ${control}, pg_is_in_recovery(), d.oid, d.xmin)
  FROM pg_current_snapshot() s, pg_database d WHERE datname = current_database()`;

const MEMBERS = `
  WITH RECURSIVE family (root, alone, oid, link, leaving) AS (
    SELECT oid, alone, oid, '', false FROM unnest($1::text::oid[], $2::text::boolean[]) AS t (oid, alone)
    UNION SELECT root, false, inhrelid, i.xmin::text, inhdetachpending FROM family f JOIN pg_inherits i ON inhparent = f.oid WHERE NOT alone)
  SELECT root, c.oid, string_agg(link, ' ' ORDER BY link), c.relfilenode, greatest(c.reltuples, 0)::float8,
    pg_relation_size(c.oid) / current_setting('block_size')::int,
    CASE WHEN c.relkind = 'f' THEN 'some of its rows are in a foreign table'
      WHEN c.relkind = 'r' AND c.relam <> 2 THEN 'the table has an access method other than heap'
      WHEN c.oid = root AND row_security_active(c.oid) THEN 'row-level security applies to the table'
      WHEN bool_or(leaving) THEN 'a partition is being detached'
      WHEN EXISTS (SELECT FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid = c.oid)
        THEN 'the table has a security label, which may mask its values'
      WHEN c.relnamespace::regnamespace::text = '_timescaledb_internal' THEN 'the table is a hypertable' END,
    c.relkind = 'r' AND c.relfilenode IS DISTINCT FROM pg_relation_filenode(c.oid)
  FROM family JOIN pg_class c USING (oid)
  GROUP BY root, c.oid, c.relkind, c.relam, c.relfilenode, c.reltuples, c.relnamespace ORDER BY 1, 2`;

// Types aren't locked with the table, so a label counts by its row's writer: renaming it and back shows too.
const DEFINITIONS = `
  WITH RECURSIVE columns AS (SELECT * FROM pg_attribute WHERE attrelid = ANY ($1::text::oid[]) AND attnum > 0 AND NOT attisdropped),
  types (top, oid) AS (
    SELECT atttypid, atttypid FROM columns
    UNION SELECT top, part FROM types JOIN pg_type y USING (oid), LATERAL (
      SELECT typbasetype UNION ALL SELECT typelem
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
      UNION ALL SELECT rngsubtype FROM pg_range WHERE y.oid IN (rngtypid, rngmultitypid)) AS p (part) WHERE part <> 0),
  spelled AS (
    SELECT top, string_agg(concat_ws(' ', y.oid, y.xmin,
        (SELECT string_agg(e.oid || ':' || e.xmin::text, ',' ORDER BY e.oid) FROM pg_enum e WHERE enumtypid = y.oid),
        (SELECT string_agg(a.xmin::text, ',' ORDER BY attnum) FROM pg_attribute a WHERE attrelid = typrelid AND attnum > 0),
        CASE WHEN y.typname = 'money' THEN current_setting('lc_monetary') END,
        CASE WHEN y.typnamespace <> 'pg_catalog'::regnamespace AND y.typtype = 'b' AND y.typelem = 0
          THEN (SELECT string_agg(extname || extversion, ',' ORDER BY extname) FROM pg_extension) END), ';' ORDER BY y.oid) AS parts,
      bool_or(CASE WHEN y.typnamespace = 'pg_catalog'::regnamespace THEN y.typname ~ '^(reg|aclitem)'
        ELSE y.typtype = 'b' AND y.typelem = 0 AND (SELECT provolatile <> 'i' FROM pg_proc WHERE oid = y.typoutput) END) AS moves
    FROM types JOIN pg_type y USING (oid) GROUP BY top)
  SELECT attrelid, encode(sha256(convert_to(string_agg(concat_ws(' ', attnum, quote_ident(attname), atttypmod, parts), '|' ORDER BY attnum), 'UTF8')), 'hex'),
    min(quote_ident(attname)) FILTER (WHERE moves OR attgenerated = 'v')
  FROM columns JOIN spelled ON top = atttypid GROUP BY attrelid`;

const oidOf = ({ columns }: Table) => columns[0]?.place?.split(" ")[0] ?? "0";

async function standingOfTables(ask: Ask, tables: readonly Table[]): Promise<Standing["tables"]> {
  const oids = `{${tables.map(oidOf)}}`;
  const families = new Map(tables.map((table) => [oidOf(table), [] as (string | null)[][]]));
  for (const [root, ...member] of await ask(MEMBERS, oids, `{${tables.map(({ only }) => only === true)}}`))
    families.get(root ?? "")?.push(member);
  const definitions = new Map((await ask(DEFINITIONS, oids)).map(([oid, ...facts]) => [oid, facts]));
  return new Map(
    tables.map((table) => {
      const family = families.get(oidOf(table)) ?? [];
      const [columns, moving] = definitions.get(oidOf(table)) ?? [];
      const reasons = [
        ...family.map((member) => member[5]),
        moving && `the column ${moving} can change without its row being written`,
        family.some((member) => member[6] === "t") ? REWRITTEN_MEANWHILE : null,
      ];
      const standing: TableStanding = {
        reason: reasons.findLast(Boolean) ?? undefined,
        definition: digest([columns, family.map(([oid, link]) => [oid, link])]),
        files: digest(family.map((member) => member[2])),
        members: family.map((member) => ({ oid: member[0] ?? "", blocks: Number(member[4]) })),
        rows: family.reduce((sum, member) => sum + Number(member[3]), 0),
      };
      return [table.sql, standing];
    }),
  );
}

const recent = (row: string) =>
  `${row}.xmax <> 0 AND age(${row}.xmax) BETWEEN -2000000000 AND age(pg_snapshot_xmin(pg_current_snapshot())::xid)`;

/** Values are spelled by the newest catalog, whatever the snapshot. A row of it that has been replaced since shows by whom. */
export async function typesHaveMoved(ask: Ask): Promise<boolean> {
  const [[moved] = []] = await ask(`
    SELECT EXISTS (SELECT FROM pg_enum e WHERE ${recent("e")})
      OR EXISTS (SELECT FROM pg_class c WHERE relkind = 'c'
        AND (${recent("c")} OR EXISTS (SELECT FROM pg_attribute a WHERE attrelid = c.oid AND ${recent("a")})))`);
  return moved === "t";
}

/** It was attached after the table was locked, and looks empty to the snapshot. */
export const REWRITTEN_MEANWHILE = "a partition was attached and rewritten as the read began";

/** For locked tables, in a transaction with one snapshot. Gives the reason if this server can't be followed at all. */
export async function readStanding(ask: Ask, tables: readonly Table[]): Promise<Standing | string> {
  await ask("SET LOCAL jit = off");
  const [[version, isRecent, mayAsk, isSharded] = []] = await ask(KIND);
  if (!/^PostgreSQL /.test(version ?? "") || /-YB-|Greenplum|Cloudberry/.test(version ?? "") || isSharded === "t")
    return "the server doesn't keep its rows as Postgres does";
  if (isRecent !== "t") return "the server is older than Postgres 14";
  const [[xmin, xmax, started, identity] = []] = await ask(server(mayAsk === "t" ? CONTROL : "NULL"));
  return {
    server: digest(identity),
    started: digest(started),
    xmin: BigInt(xmin ?? ""),
    xmax: BigInt(xmax ?? ""),
    tables: await standingOfTables(ask, tables),
  };
}
