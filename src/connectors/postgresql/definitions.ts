// The constraints and indexes of any number of tables, in two statements.
import type { Table } from "../database/relations.js";
import {
  type Deferrable,
  type ForeignKeyDefinition,
  type IndexDefinition,
  keyOfTable,
  type ReferentialAction,
  type TableDefinition,
  type TableId,
} from "../definitions.js";
import type { Ask } from "./ask.js";
import { STYLES, toOurs } from "./styles.js";

const namesOf = (table: string, numbers: string) => `ARRAY(
  SELECT a.attname FROM unnest(${numbers}) WITH ORDINALITY AS k (number, place)
  JOIN pg_attribute a ON a.attrelid = ${table} AND a.attnum = k.number ORDER BY k.place)`;

/** The columns that an object uses, and whether it uses anything else that a user made. Those ids start at 16384. */
const needsOf = (catalog: string, id: string, table: string) => `
  'uses', ${namesOf(
    table,
    `ARRAY(SELECT refobjsubid FROM pg_depend WHERE classid = '${catalog}'::regclass AND objid = ${id}
      AND refclassid = 'pg_class'::regclass AND refobjid = ${table})`,
  )},
  'needsMore', EXISTS (SELECT FROM pg_depend WHERE classid = '${catalog}'::regclass AND objid = ${id}
    AND deptype = 'n' AND refobjid >= 16384 AND refobjid <> ${table})`;

const DEFERRABLE = "CASE WHEN c.condeferred THEN 'deferred' WHEN c.condeferrable THEN 'immediate' ELSE 'no' END";

// indnullsnotdistinct and confdelsetcols are new in Postgres 15.
const INDEXES = `
  SELECT i.indrelid, json_build_object('name', x.relname, 'unique', i.indisunique, 'constraint', c.oid IS NOT NULL,
    'plain', i.indexprs IS NULL AND m.amname = 'btree', 'names', ${namesOf("i.indrelid", "i.indkey::int2[]")},
    'options', i.indoption::int2[], 'where', pg_get_expr(i.indpred, i.indrelid),
    'nullsDistinct', (to_jsonb(i) ->> 'indnullsnotdistinct') IS DISTINCT FROM 'true', 'deferrable', ${DEFERRABLE},
    'statement', pg_get_indexdef(i.indexrelid), 'table', i.indrelid::regclass::text,
    ${needsOf("pg_class", "i.indexrelid", "i.indrelid")})
  FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am m ON m.oid = x.relam
  LEFT JOIN pg_constraint c ON c.conrelid = i.indrelid AND c.conindid = i.indexrelid AND c.contype = 'u'
  WHERE i.indrelid = ANY ($1::text::oid[]) AND i.indisvalid AND NOT i.indisprimary ORDER BY x.relname`;

// A foreign key to a partitioned table has a copy for each partition.
const CONSTRAINTS = `
  SELECT c.conrelid, json_build_object('name', c.conname, 'valid', c.convalidated, 'inherited', NOT c.connoinherit,
    'expression', pg_get_expr(c.conbin, c.conrelid), 'wholeRow', 0 = ANY (c.conkey),
    'columns', ${namesOf("c.conrelid", "c.conkey")}, 'parent', json_build_object('schema', n.nspname, 'name', p.relname),
    'parentColumns', ${namesOf("c.confrelid", "c.confkey")}, 'onDelete', c.confdeltype, 'onUpdate', c.confupdtype,
    'reset', ${namesOf("c.conrelid", "translate(to_jsonb(c) ->> 'confdelsetcols', '[]', '{}')::int2[]")},
    'deferrable', ${DEFERRABLE}, ${needsOf("pg_constraint", "c.oid", "c.conrelid")})
  FROM pg_constraint c LEFT JOIN pg_class p ON p.oid = c.confrelid LEFT JOIN pg_namespace n ON n.oid = p.relnamespace
  WHERE c.conrelid = ANY ($1::text::oid[]) AND c.contype IN ('c', 'f') AND c.conparentid = 0 ORDER BY c.conname`;

interface Found {
  name: string;
  deferrable: Deferrable;
  uses: string[];
  needsMore: boolean;
}

interface FoundIndex extends Found, Pick<IndexDefinition, "unique" | "constraint" | "nullsDistinct"> {
  plain: boolean;
  /** The key's columns, then the included ones. */
  names: string[];
  /** One for each part of the key. Its lowest bit is DESC. */
  options: number[];
  where: string | null;
  statement: string;
  table: string;
}

interface FoundConstraint extends Found, Pick<ForeignKeyDefinition, "columns" | "parent" | "parentColumns" | "valid"> {
  inherited: boolean;
  /** Null for a foreign key. */
  expression: string | null;
  wholeRow: boolean;
  onDelete: string;
  onUpdate: string;
  reset: string[];
}

export interface Subject extends TableId {
  oid: string;
  table: Table;
  /** Its rows include those of children by INHERITS, which its unique indexes and foreign keys don't cover. */
  hasChildren: boolean;
}

const ACTIONS: Record<string, ReferentialAction> = { r: "RESTRICT", c: "CASCADE", n: "SET NULL", d: "SET DEFAULT" };

function definitionOf(subject: Subject, indexes: FoundIndex[], constraints: FoundConstraint[]): TableDefinition {
  const { schema, name, table, hasChildren } = subject;
  // A copy has these columns in another type or collation, where the same SQL means something else.
  const retyped = table.columns.filter(({ custom, native, collation }) => custom || collation || native === "money");
  const travels = ({ uses, needsMore }: Found) => !needsMore && !retyped.some((column) => uses.includes(column.name));

  function indexOf(found: FoundIndex): IndexDefinition {
    const { name, plain, names, options, where, statement, nullsDistinct, deferrable } = found;
    const on = ` ${found.table} USING `;
    const native = statement.slice(statement.indexOf(on) + on.length - "USING ".length);
    return {
      name,
      unique: found.unique && !hasChildren,
      constraint: found.constraint && !hasChildren,
      columns: plain ? options.map((flags, at) => ({ name: names[at] ?? "", descending: flags % 2 === 1 })) : [],
      included: plain ? names.slice(options.length) : [],
      ...(where !== null && { where }),
      nullsDistinct,
      deferrable,
      ...(travels({ ...found, uses: [...found.uses, ...names] }) && { native }),
    };
  }

  function foreignKeyOf(found: FoundConstraint): ForeignKeyDefinition {
    const { name, columns, parent, parentColumns, reset, deferrable } = found;
    return {
      name,
      columns,
      parent,
      parentColumns,
      onDelete: ACTIONS[found.onDelete] ?? "NO ACTION",
      ...(reset.length > 0 && { resetOnDelete: reset }),
      onUpdate: ACTIONS[found.onUpdate] ?? "NO ACTION",
      deferrable,
      valid: found.valid && !hasChildren,
    };
  }

  const holds = (found: FoundConstraint) => found.valid && (found.inherited || !hasChildren);
  const isCopied = (found: FoundConstraint) => !found.wholeRow && travels(found);
  const local = constraints.filter((found) => found.expression !== null && holds(found) && !isCopied(found));
  const definition = {
    schema,
    name,
    system: "postgresql" as const,
    primaryKey: hasChildren ? [] : table.primaryKey,
    notNull: table.columns.filter(({ nullable }) => !nullable).map((column) => column.name),
    indexes: indexes.map(indexOf),
    checks: constraints
      .filter((found) => holds(found) && isCopied(found))
      .flatMap(({ name, expression }) => (expression === null ? [] : { name, expression })),
    ...(local.length > 0 && { localChecks: local.map(({ name }) => name) }),
    foreignKeys: constraints.filter(({ expression }) => expression === null).map(foreignKeyOf),
  };
  return { ...definition, key: keyOfTable(definition) };
}

/** The SQL that it gives names every schema, and spells constants as any session reads them. */
export async function readDefinitions(ask: Ask, subjects: readonly Subject[]): Promise<TableDefinition[]> {
  async function byTable<T>(sql: string): Promise<Map<string, T[]>> {
    const found = new Map(subjects.map(({ oid }): [string, T[]] => [oid, []]));
    for (const [oid, json] of await ask(sql, `{${[...found.keys()]}}`))
      found.get(oid ?? "")?.push(JSON.parse(json ?? ""));
    return found;
  }
  await ask("SAVEPOINT definitions");
  await ask(`SELECT set_config('search_path', 'pg_catalog', true), ${toOurs(STYLES)}`);
  const [indexes, constraints] = [await byTable<FoundIndex>(INDEXES), await byTable<FoundConstraint>(CONSTRAINTS)];
  await ask("ROLLBACK TO definitions");
  return subjects.map((each) => definitionOf(each, indexes.get(each.oid) ?? [], constraints.get(each.oid) ?? []));
}
