// The columns, constraints and indexes of all tables, in a few statements. Views of the catalog are joined here and not
// in SQL, since Babelfish computes a whole view again for each row that it is joined to.
import type { Cell, Row } from "../../rows/index.js";
import { named } from "../database/columns.js";
import type { Table } from "../database/relations.js";
import {
  type ForeignKeyDefinition,
  type IndexDefinition,
  keyOfTable,
  type ReferentialAction,
  type TableDefinition,
  type TableId,
} from "../definitions.js";
import { asTransactSql } from "./babelfish-sql.js";
import { columnFacts, TYPES_OF_COLUMNS, tableColumns } from "./catalog.js";
import type { Client } from "./client.js";
import { spellName } from "./names.js";

export interface Identified extends TableId {
  id: string;
}

const ACTIONS: ReferentialAction[] = ["NO ACTION", "CASCADE", "SET NULL", "SET DEFAULT"];

export const isOn = (flag: Cell | undefined) => flag === "true" || flag === "1";

/** Gives a statement's rows by their first `width` cells, without those. */
async function grouped(client: Client, sql: string, width = 1): Promise<(...key: (Cell | undefined)[]) => Row[]> {
  const groups = new Map<string, Row[]>();
  for (const row of await client.run(sql)) {
    const key = JSON.stringify(row.splice(0, width));
    if (!groups.get(key)?.push(row)) groups.set(key, [row]);
  }
  return (...key) => groups.get(JSON.stringify(key)) ?? [];
}

/** Babelfish's sys.indexes doesn't show a filter, nor that NULLs are distinct. */
const POSTGRES_INDEXES = `SELECT CAST(i.indrelid AS int), CAST(x.relname AS nvarchar(128)),
    CAST(pg_catalog.pg_get_expr(i.indpred, i.indrelid) AS nvarchar(max)), CAST(i.indnullsnotdistinct AS int)
  FROM pg_catalog.pg_index AS i JOIN pg_catalog.pg_class AS x ON x.oid = i.indexrelid`;

async function readCatalog(client: Client) {
  const own = "IN (SELECT object_id FROM sys.tables)";
  return {
    types: await grouped(client, `SELECT TABLE_SCHEMA, TABLE_NAME, ${TYPES_OF_COLUMNS} ORDER BY ORDINAL_POSITION`, 2),
    // A self-reference matters only to a write.
    facts: await grouped(client, `SELECT c.object_id, c.column_id, ${columnFacts("0")} WHERE c.object_id ${own}`),
    // Types 1, 2 and 7 are indexes on rows. The others hold XML, shapes or columns.
    indexes: await grouped(
      client,
      `SELECT object_id, index_id, name, is_primary_key, is_unique, is_unique_constraint, filter_definition
       FROM sys.indexes WHERE type IN (1, 2, 7) AND is_disabled = 0 AND is_hypothetical = 0 ORDER BY name`,
    ),
    indexColumns: await grouped(
      client,
      `SELECT object_id, index_id, column_id, key_ordinal, is_descending_key FROM sys.index_columns
       WHERE key_ordinal > 0 OR is_included_column = 1 ORDER BY key_ordinal, index_column_id`,
      2,
    ),
    postgresIndexes: client.babelfish ? await grouped(client, POSTGRES_INDEXES, 2) : undefined,
    checks: await grouped(
      client,
      `SELECT parent_object_id, name, definition FROM sys.check_constraints
       WHERE is_disabled = 0 AND is_not_trusted = 0 ORDER BY name`,
    ),
    foreignKeys: await grouped(
      client,
      `SELECT parent_object_id, object_id, name, referenced_object_id, delete_referential_action,
         update_referential_action, is_disabled, is_not_trusted FROM sys.foreign_keys ORDER BY name`,
    ),
    pairs: await grouped(
      client,
      `SELECT constraint_object_id, parent_column_id, referenced_column_id FROM sys.foreign_key_columns
       ORDER BY constraint_column_id`,
    ),
  };
}

/** A function of a user's is always called with its schema. */
const callsFunction = (expression: string) => /[\w\]"]\.\s*(\[[^\]]+\]|"[^"]+"|[a-z_]\w*)\s*\(/i.test(expression);

/** `all` has every table, since a foreign key may lead out of `wanted`. */
export async function readDefinitions(client: Client, all: readonly Identified[], wanted: readonly Identified[]) {
  const catalog = await readCatalog(client);
  const byId = new Map(all.map((table) => [table.id, table]));

  const runnable = (condition: string) => (client.babelfish ? asTransactSql(condition) : condition);

  function columnsOf({ id, schema, name }: Identified) {
    const facts = catalog.facts(id);
    const flags = facts.map((row) => row.slice(1));
    const columns = tableColumns(client, catalog.types(schema, name), flags);
    const names = new Map(
      facts.map(([number, column]) => [number, named(columns, column ?? "")?.name ?? column ?? ""]),
    );
    return { columns, nameOf: (number: Cell = null) => names.get(number) ?? "" };
  }

  function describe(found: Identified): { definition: TableDefinition; table: Table } {
    const { id, schema, name } = found;
    const { columns, nameOf } = columnsOf(found);

    function indexOf([number, index, _primary, unique, constraint, filter]: Row): IndexDefinition {
      const parts = catalog.indexColumns(id, number);
      const [[condition = filter, nullsEqual = "1"] = []] = catalog.postgresIndexes?.(id, index) ?? [];
      const where = condition && runnable(condition);
      // Without its condition, an index says nothing about which rows are unique.
      const isWhole = Boolean(where) === Boolean(condition);
      return {
        name: index ?? "",
        unique: isOn(unique) && isWhole,
        constraint: isOn(constraint),
        columns: parts
          .filter(([, place]) => place !== "0")
          .map(([column, , descending]) => ({ name: nameOf(column), descending: isOn(descending) })),
        included: parts.filter(([, place]) => place === "0").map(([column]) => nameOf(column)),
        ...(where && { where }),
        nullsDistinct: !isOn(nullsEqual),
        deferrable: "no",
      };
    }

    function foreignKeyOf([key, constraint, parentId, onDelete, onUpdate, ...doubts]: Row): ForeignKeyDefinition[] {
      const parent = byId.get(parentId ?? "");
      if (!parent) return [];
      const [pairs, parentColumn] = [catalog.pairs(key), columnsOf(parent).nameOf];
      return [
        {
          name: constraint ?? "",
          columns: pairs.map(([column]) => nameOf(column)),
          parent: { schema: parent.schema, name: parent.name },
          parentColumns: pairs.map(([, column]) => parentColumn(column)),
          onDelete: ACTIONS[Number(onDelete)] ?? "NO ACTION",
          onUpdate: ACTIONS[Number(onUpdate)] ?? "NO ACTION",
          deferrable: "no",
          valid: !doubts.some(isOn),
        },
      ];
    }

    const indexes = catalog.indexes(id);
    const primary = indexes.find(([, , isPrimary]) => isOn(isPrimary));
    const primaryKey = primary ? indexOf(primary).columns.map((column) => column.name) : [];
    const definition = {
      schema,
      name,
      system: "sqlserver" as const,
      primaryKey,
      notNull: columns.filter(({ nullable }) => !nullable).map((column) => column.name),
      indexes: indexes.filter((index) => index !== primary).map(indexOf),
      checks: catalog
        .checks(id)
        .map(([check, expression]) => ({ name: check ?? "", expression: runnable(expression ?? "") ?? "" }))
        .filter(({ expression }) => expression && !callsFunction(expression)),
      foreignKeys: catalog.foreignKeys(id).flatMap(foreignKeyOf),
    };
    const names = { sql: spellName({ schema, table: name }), label: `${schema}.${name}` };
    return {
      definition: { ...definition, key: keyOfTable(definition) },
      table: { ...names, columns, primaryKey, hasTriggers: false },
    };
  }

  return wanted.map(describe);
}
