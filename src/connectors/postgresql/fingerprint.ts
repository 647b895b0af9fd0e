import type { Relation, Table } from "../database/relations.js";
import type { Fingerprint } from "../database/types.js";
import type { Ask } from "./ask.js";
import { dialect } from "./dialect.js";
import { FAMILY } from "./references.js";

// Attaching a partition, adding a column with a default, and renaming a label all change rows without writing them.
const FACTS = `${FAMILY},
  columns AS NOT MATERIALIZED (
    SELECT attrelid, attnum, attname, atttypid, atttypmod FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped)
  SELECT extract(epoch FROM pg_postmaster_start_time()),
    (SELECT bool_and(relkind IN ('r', 'p') AND NOT relrowsecurity) FROM pg_class JOIN family USING (oid)),
    $1::text::regclass::oid,
    (SELECT string_agg(c::text, '' ORDER BY attnum) FROM columns c WHERE attrelid = $1::text::regclass),
    (SELECT string_agg(oid::text, ' ' ORDER BY oid) FROM family),
    CASE WHEN $3::text::boolean THEN concat(
      (SELECT md5(string_agg((oid, enumlabel)::text, '' ORDER BY oid)) FROM pg_enum),
      (SELECT md5(string_agg(c::text, '' ORDER BY attrelid, attnum)) FROM columns c
       JOIN pg_class k ON k.oid = c.attrelid AND k.relkind = 'c')) END`;

/**
 * Every write leaves its transaction's id in the row's `xmin`, and vacuum and freezing keep it. Hashing the ids, as
 * opposed to comparing them, makes their order irrelevant, and with it late commits, savepoints and wraparound. It is
 * several times cheaper than hashing values, which remains for rows that can change without being written.
 */
export async function fingerprint(ask: Ask, table: Table, relation: Relation): Promise<Fingerprint> {
  const custom = table.columns.some((column) => column.custom);
  const [[started, stored, id, ...definition] = []] = await ask(
    FACTS,
    table.sql,
    String(relation.only === true),
    String(custom),
  );
  const byWriter = relation === table && stored === "t";
  return {
    // A server that is put back from a copy hands out the same ids again, and can't do so without a start.
    server: byWriter ? (started ?? "") : "",
    table: id ?? "",
    definition: definition.join(" "),
    rowHash: byWriter ? "hash_array_extended(ARRAY[q.xmin], 0)" : dialect.hash("ROW(q.*)::text"),
  };
}
