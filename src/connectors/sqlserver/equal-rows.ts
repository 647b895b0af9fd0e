import type { SqlColumn, Surplus } from "../database/relations.js";
import type { Client } from "./client.js";
import { dialect } from "./dialect.js";
import { exact, joined } from "./fingerprint.js";

export function digest(client: Client, cells: { column: SqlColumn; value: string }[]): string {
  const texts = cells.map(({ column, value }) =>
    exact(client, column, column.capacity.type === "timestamptz" ? `SWITCHOFFSET(${value}, '+00:00')` : value),
  );
  return `CAST(HASHBYTES('SHA2_256', ${joined(texts)}) AS varbinary(32))`;
}

/** SQL Server deletes through a derived table. Babelfish can't, but shows where Postgres keeps each row. */
export function removeSurplus({ babelfish }: Client, { table, digest: digested, tally, where }: Surplus): string {
  const numbered = `(SELECT ${babelfish ? "t.ctid AS place, " : ""}${digested} AS digest,
    ROW_NUMBER() OVER (PARTITION BY ${digested} ORDER BY (SELECT NULL)) AS n FROM ${table.sql} AS t WHERE ${where})`;
  const isSurplus = (alias: string) => `y.digest = ${alias}.digest AND ${alias}.n > y.kept`;
  if (!babelfish) return dialect.delete(numbered, `${tally} AS y`, isSurplus("t"));
  const places = `(SELECT x.place FROM ${numbered} AS x JOIN ${tally} AS y ON ${isSurplus("x")}) AS z`;
  return dialect.delete(table.sql, places, "z.place = t.ctid");
}
