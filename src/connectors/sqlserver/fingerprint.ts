import type { Relation, SqlColumn, Table } from "../database/relations.js";
import type { Fingerprint } from "../database/types.js";
import type { Client } from "./client.js";
import { dialect, quote } from "./dialect.js";
import { inDatabaseOf, parseName } from "./names.js";
import { exactly } from "./values.js";

export function exact({ babelfish }: Client, column: SqlColumn, expression: string): string {
  const { type, padded } = column.capacity;
  if (type === "binary") {
    const bytes = `CAST(${expression} AS varbinary(max))`;
    // Babelfish ignores the style that asks for hexadecimal.
    const hex = babelfish ? `NULLIF(pg_catalog.concat(${bytes}), '')` : bytes;
    return `CONVERT(nvarchar(max), ${hex}${babelfish ? "" : ", 1"})`;
  }
  // Style 3 gives the 17 digits that tell any two floats apart.
  const text = type === "float" ? `CONVERT(varchar(50), ${expression}, 3)` : exactly(expression, column);
  return `CAST(${padded ? `RTRIM(${text})` : text} AS nvarchar(max))`;
}

/** Texts, as one that differs whenever any of them does. */
export function joined(texts: string[]): string {
  const delimited = (text: string) =>
    `ISNULL(N'<' + REPLACE(${text} COLLATE Latin1_General_BIN2, N'>', N'>>') + N'>', N'-')`;
  return texts.map(delimited).join(" + ");
}

/** Hashes the values. CHECKSUM misses many edits, and a restored database hands out the same rowversions again. */
export async function fingerprint(client: Client, table: Table, { columns }: Relation): Promise<Fingerprint> {
  const [[id] = []] = await inDatabaseOf(client, parseName(table.sql), (local) =>
    client.ask("SELECT OBJECT_ID(@p0)", local),
  );
  const cells = columns.map((column) => exact(client, column, `q.${quote(column.name)}`));
  return {
    server: "",
    table: id ?? "",
    definition: JSON.stringify(table.columns.map(({ name, native }) => [name, native])),
    rowHash: `CAST(${dialect.hash(joined(cells))} AS decimal(38,0))`,
  };
}
