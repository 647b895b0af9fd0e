import { capacityOf } from "../database/capacity.js";
import type { Field, Table } from "../database/relations.js";
import { primaryKeyConstraint } from "./catalog.js";
import type { Client } from "./client.js";
import { alterColumn, quote } from "./dialect.js";
import { asCellText, asKeyText } from "./values.js";

const SPARE = "rowtrail_widened";

/** Rewrites a column's type. A change to text goes by way of a second column, since the server's own would round. */
export async function widen(
  client: Client,
  table: Table,
  field: Field,
  native: string,
  stages: string[],
  isKey: boolean,
) {
  const { source, column, staged } = field;
  const name = quote(column.name);
  const statements = [alterColumn(table.sql, column, native, isKey)];
  if (capacityOf("sqlserver", native).type === "text" && column.capacity.type !== "text") {
    const typedKey = isKey && source.type !== "text";
    statements.unshift(
      `ALTER TABLE ${table.sql} ADD ${SPARE} nvarchar(max) NULL`,
      `UPDATE ${table.sql} SET ${SPARE} = ${(typedKey ? asKeyText : asCellText)(name, column)}`,
    );
    statements.push(`UPDATE ${table.sql} SET ${name} = ${SPARE}`, `ALTER TABLE ${table.sql} DROP COLUMN ${SPARE}`);
    // The keys that are already staged must still match the table's.
    for (const stage of typedKey ? stages : []) {
      statements.push(`UPDATE ${stage} SET ${staged} = ${asKeyText(`CAST(${staged} AS ${column.native})`, column)}`);
    }
  }
  if (table.primaryKey.includes(column.name)) {
    statements.unshift(`ALTER TABLE ${table.sql} DROP CONSTRAINT ${quote(await primaryKeyConstraint(client, table))}`);
    statements.push(`ALTER TABLE ${table.sql} ADD PRIMARY KEY (${table.primaryKey.map(quote).join(", ")})`);
  }
  for (const statement of statements) await client.run(statement);
}
