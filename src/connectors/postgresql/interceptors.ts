import { quote } from "../../base/index.js";
import type { Table } from "../database/relations.js";
import type { Interceptor } from "../database/types.js";
import type { Ask } from "./ask.js";

// A view's writes meet whatever is on the tables under it. The bits are those of pg_trigger.tgtype.
const INTERCEPTORS = `
  WITH RECURSIVE edges (above, below) AS NOT MATERIALIZED (
    SELECT inhparent, inhrelid FROM pg_inherits
    UNION ALL
    SELECT r.ev_class, d.refobjid FROM pg_rewrite r JOIN pg_depend d
      ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
    WHERE r.ev_type = '1'),
  reached (oid) AS (SELECT $1::text::regclass::oid UNION SELECT below FROM edges JOIN reached ON above = oid)
  SELECT 'the trigger', tgname, tgtype::int FROM pg_trigger JOIN reached r ON r.oid = tgrelid
    WHERE NOT tgisinternal AND tgenabled <> 'D'
  UNION SELECT 'the rule', rulename, CASE ev_type WHEN '3' THEN 4 WHEN '4' THEN 8 ELSE 16 END
    FROM pg_rewrite JOIN reached r ON r.oid = ev_class WHERE ev_type <> '1'
  UNION SELECT CASE relkind WHEN 'v' THEN 'the view' WHEN 'f' THEN 'the foreign table' ELSE 'row-level security on' END,
      relname, 28
    FROM pg_class JOIN reached USING (oid) WHERE relkind IN ('v', 'f') OR relrowsecurity
  ORDER BY 1, 2`;

const BITS = [
  ["INSERT", 4],
  ["DELETE", 8],
  ["UPDATE", 16],
] as const;

export async function interceptors(ask: Ask, table: Table): Promise<Interceptor[]> {
  return (await ask(INTERCEPTORS, table.sql)).map(([kind, name, bits]) => ({
    label: `${kind} ${quote(name ?? "")}`,
    on: BITS.filter(([, bit]) => Number(bits) & bit).map(([statement]) => statement),
    rewrites: kind === "the rule",
  }));
}
