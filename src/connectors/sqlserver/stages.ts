import mssql from "mssql";
import type { Row } from "../../rows/columns.js";
import { capacityOf } from "../database/capacity.js";
import type { Field, Session, SqlColumn, Table } from "../database/types.js";
import { inDatabaseOf } from "./catalog.js";
import type { Client } from "./client.js";
import { alterColumn, bytesOf, dialect, isNarrow, quote } from "./dialect.js";
import { asCellText, asKeyText, castable } from "./values.js";

/** Collations whose characters can take several bytes each. */
const MULTIBYTE = /UTF8|^(Chinese|Japanese|Korean)/i;

interface StageColumn {
  name: string;
  definition: string;
  /** The bulk load's type must be the column's own. */
  type: mssql.ISqlType;
  /** The position of its field. */
  at: number;
  value(cell: string): string | number | Buffer | null;
}

function stageColumns(field: Field, at: number): StageColumn[] {
  const name = field.staged;
  const { type } = field.column.capacity;
  if (type === "binary") {
    return [
      {
        name,
        at,
        definition: "varbinary(max)",
        type: mssql.VarBinary(mssql.MAX),
        value: (cell) => Buffer.from(cell, "base64"),
      },
    ];
  }
  const definition = "nvarchar(max) COLLATE DATABASE_DEFAULT";
  // The field's column may be widened between batches, so its type is looked up for each.
  const text: StageColumn = {
    name,
    at,
    definition,
    type: mssql.NVarChar(mssql.MAX),
    value: castable(field.column) ?? String,
  };
  if (type !== "float") return [text];
  // The text stays beside the number, in case the column has to become text.
  return [text, { name: `${name}_float`, at, definition: "float", type: mssql.Float(), value: Number }];
}

function becomesText({ capacity }: SqlColumn, native: string): boolean {
  return capacityOf("sqlserver", native).type === "text" && capacity.type !== "text";
}

/** Rewrites a column's type. A change to text goes by way of a second column, since the server's own would round. */
async function widen(
  client: Client,
  table: Table,
  { source, column }: Field,
  native: string,
  isKey: boolean,
): Promise<void> {
  const name = quote(column.name);
  const spare = "rowtrail_widened";
  const statements = [alterColumn(table.sql, column, native, isKey)];
  if (becomesText(column, native)) {
    statements.unshift(
      `ALTER TABLE ${table.sql} ADD ${spare} nvarchar(max) NULL`,
      `UPDATE ${table.sql} SET ${spare} = ${(isKey && source.type !== "text" ? asKeyText : asCellText)(name, column)}`,
    );
    statements.push(`UPDATE ${table.sql} SET ${name} = ${spare}`, `ALTER TABLE ${table.sql} DROP COLUMN ${spare}`);
  }
  if (table.primaryKey.includes(column.name)) {
    const [[constraint] = []] = await inDatabaseOf(client, table.sql, (local) =>
      client.ask(
        "SELECT name FROM sys.key_constraints WHERE parent_object_id = OBJECT_ID(@p0) AND type = 'PK'",
        local.map(quote).join("."),
      ),
    );
    statements.unshift(`ALTER TABLE ${table.sql} DROP CONSTRAINT ${quote(constraint ?? "")}`);
    statements.push(`ALTER TABLE ${table.sql} ADD PRIMARY KEY (${table.primaryKey.map(quote).join(", ")})`);
  }
  for (const statement of statements) await client.run(statement);
}

export function staging(client: Client): Pick<Session, "createStage" | "load" | "findAltered" | "widen"> {
  const created = new Map<string, StageColumn[]>();
  return {
    async createStage(stage, fields) {
      const columns = fields.flatMap(stageColumns);
      created.set(stage, columns);
      await client.run(
        dialect.createTemporary(
          stage,
          columns.map(({ name, definition }) => `${name} ${definition} NULL`),
        ),
      );
    },
    async load(stage, fields, rows: Row[]) {
      const current = fields.flatMap(stageColumns);
      const columns = (created.get(stage) ?? []).map(
        (column) => current.find(({ name }) => name === column.name) ?? { ...column, value: () => null },
      );
      const table = new mssql.Table(stage);
      for (const { name, type } of columns) table.columns.add(name, type, { nullable: true });
      for (const row of rows) {
        table.rows.add(...columns.map(({ at, value }) => (typeof row[at] === "string" ? value(row[at]) : null)));
      }
      await client.bulk(table);
    },
    async findAltered(stage, fields, keys) {
      for (const field of fields.filter(({ column }) => isNarrow(column))) {
        const { capacity, collation = "" } = field.column;
        const stored = dialect.staged("s", field);
        const tooLong =
          capacity.length && MULTIBYTE.test(collation) ? ` OR DATALENGTH(${stored}) > ${capacity.length}` : "";
        const key = keys.map(({ staged }) => dialect.asText(`s.${staged}`)).join(", ");
        const [found] = await client.run(
          dialect.selectFirst(
            1,
            `${key} FROM ${stage} AS s WHERE ${bytesOf(stored)} <> ${bytesOf(`s.${field.staged}`)}${tooLong}`,
          ),
        );
        if (found) return { field, key: found };
      }
      return undefined;
    },
    async widen(table, field, native, stages, isKey) {
      await widen(client, table, field, native, isKey);
      if (!isKey || field.source.type === "text" || !becomesText(field.column, native)) return;
      // The keys that are already staged must still match the table's.
      const { staged, column } = field;
      const exact = asKeyText(`CAST(${staged} AS ${column.native})`, column);
      for (const stage of stages) await client.run(`UPDATE ${stage} SET ${staged} = ${exact}`);
    },
  };
}
