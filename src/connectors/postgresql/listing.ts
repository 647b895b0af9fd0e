// The tables of a database that a group can have.

import type { Ask } from "./ask.js";
import { type Found, HAS_HEIRS } from "./catalog.js";

const TABLES = `
  WITH RECURSIVE tables AS MATERIALIZED (
    SELECT c.oid, n.nspname, c.relname, c.relkind, c.relrowsecurity, n.oid AS schema, ${HAS_HEIRS} AS has_heirs
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')),
  family (root, oid) AS (
    SELECT oid, oid FROM tables WHERE NOT has_heirs
    UNION SELECT f.root, i.inhrelid FROM family f JOIN pg_inherits i ON i.inhparent = f.oid),
  sizes AS (
    SELECT root, string_agg(oid::text, ',' ORDER BY oid) AS members,
      sum(reltuples::float8) FILTER (WHERE reltuples > 0 AND relkind <> 'p') AS tuples
    FROM family JOIN pg_class USING (oid) GROUP BY root)
  SELECT t.oid, nspname, relname, coalesce(members, t.oid::text), tuples, relkind = 'p', has_heirs, relrowsecurity,
    has_schema_privilege(schema, 'USAGE') AND has_table_privilege(t.oid, 'SELECT')
  FROM tables t LEFT JOIN sizes ON root = t.oid
  WHERE t.oid NOT IN (SELECT oid FROM family WHERE oid <> root) ORDER BY 2, 3`;

export interface Listed extends Found {
  /** The ids of the tables that store its rows, with commas. */
  members: string;
  rows: number | undefined;
  partitioned: boolean;
  secured: boolean;
  readable: boolean;
}

export async function listTables(ask: Ask): Promise<Listed[]> {
  return (await ask(TABLES)).map((row) => {
    const [oid = "", schema = "", name = "", members = "", rows] = row.map((cell) => cell ?? "");
    const [partitioned = false, only = false, secured = false, readable = false] = row
      .slice(5)
      .map((flag) => flag === "t");
    // Triggers matter only to a write.
    const facts = { partitioned, only, secured, readable, hasTriggers: false };
    return { oid, schema, name, members, rows: Number(rows) || undefined, ...facts };
  });
}
