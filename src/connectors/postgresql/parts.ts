// Built-in arrays and ranges show their parts in their names. Those that users define have to be looked up.
import type { Row } from "../../rows/index.js";
import { capacityOf, type Parts, type Typed } from "../database/capacity.js";
import type { SqlColumn } from "../database/relations.js";
import type { Ask } from "./ask.js";

/** `roots` selects a name, a type and a modifier for each column. */
const typesWithin = (roots: string) => `
  WITH RECURSIVE within (name, path, type, modifier) AS (
    SELECT name::text COLLATE "C", '{}'::int[], type, modifier FROM (${roots}) AS root (name, type, modifier)
    UNION ALL
    SELECT w.name, w.path || part.step, part.type, part.modifier FROM within w JOIN pg_type y ON y.oid = w.type, LATERAL (
      SELECT '{}'::int[], y.typbasetype, y.typtypmod WHERE y.typtype = 'd'
      UNION ALL SELECT '{0}', y.typelem, w.modifier WHERE y.typinput = 'array_in'::regproc
      UNION ALL SELECT '{0}', rngsubtype, -1 FROM pg_range r
        WHERE y.typtype IN ('r', 'm') AND y.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)
      UNION ALL SELECT ARRAY[attnum::int], atttypid, atttypmod FROM pg_attribute
        WHERE attrelid = y.typrelid AND attnum > 0 AND NOT attisdropped) AS part (step, type, modifier))
  SELECT w.name, cardinality(w.path), format_type(w.type, w.modifier),
    y.typnamespace <> 'pg_catalog'::regnamespace OR y.typtype = 'p',
    CASE WHEN y.typinput = 'array_in'::regproc THEN 'array' WHEN y.typtype = 'c' THEN 'record'
      WHEN y.typtype IN ('r', 'm') THEN 'range' END, y.typdelim
  FROM within w JOIN pg_type y ON y.oid = w.type AND y.typtype <> 'd' ORDER BY w.name, w.path`;

/** Under `quote_all_identifiers` the server also quotes built-in types, of which only two need it. */
export function typeName(formatted: string, custom: boolean): string {
  return custom ? formatted : formatted.replace(/^"(?!(?:char|bit)")(\w+)"/, "$1");
}

/** The rows are a tree, with each type before its parts. */
function treeOf(rows: Row[]): Typed | undefined {
  const branch: Typed[] = [];
  for (const [, depth, name, custom, form, delimiter] of rows) {
    const native = typeName(name ?? "", custom === "t");
    const parts = form ? { form: form as Parts["form"], of: [], delimiter: delimiter ?? "," } : undefined;
    const capacity = { ...capacityOf("postgresql", native), parts };
    branch.splice(Number(depth), branch.length, { native, capacity, custom: custom === "t" });
    branch.at(-2)?.capacity.parts?.of.push(...branch.slice(-1));
  }
  return branch[0];
}

/** Gives the columns of a user's types their parts. `nameOf` says what `roots` calls a column. */
export async function withParts<C extends SqlColumn>(
  ask: Ask,
  columns: C[],
  roots: string,
  parameter: string,
  nameOf: (column: C) => string,
) {
  if (!columns.some(({ custom, capacity }) => custom && capacity.opaque)) return columns;
  const trees = new Map(columns.filter(({ custom }) => custom).map((column): [string, Row[]] => [nameOf(column), []]));
  for (const row of await ask(typesWithin(roots), parameter)) trees.get(row[0] ?? "")?.push(row);
  return columns.map((column): C => {
    const parts = treeOf(trees.get(nameOf(column)) ?? [])?.capacity.parts;
    return parts ? { ...column, capacity: { ...column.capacity, parts } } : column;
  });
}

/** Types that users make have ids from 16384 on. */
export const COLUMNS_OF_TABLES = `SELECT attrelid || ' ' || attname, atttypid, atttypmod FROM pg_attribute
  WHERE attrelid = ANY ($1::text::oid[]) AND attnum > 0 AND atttypid >= 16384`;
export const COLUMNS_OF_RESULT =
  "SELECT name, type, -1 FROM json_to_recordset($1::text::json) AS r (name text, type oid)";
