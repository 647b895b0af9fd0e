import type { SqlColumn, Surplus } from "../database/relations.js";
import type { Client } from "./client.js";
import { dialect, quote } from "./dialect.js";
import { exact, joined } from "./fingerprint.js";

export function digest(client: Client, cells: { column: SqlColumn; value: string }[]): string {
  const texts = cells.map(({ column, value }) =>
    exact(client, column, column.capacity.type === "timestamptz" ? `SWITCHOFFSET(${value}, '+00:00')` : value),
  );
  return `CAST(HASHBYTES('SHA2_256', ${joined(texts)}) AS varbinary(32))`;
}

export function removeSurplus({ babelfish }: Client, { table, digest: digested, tally, where, mark }: Surplus): string {
  const marked = mark && quote(mark.column.name);
  // SQL Server writes through a derived table. Babelfish can't, but has the places of Postgres's rows.
  const handle = babelfish ? "t.ctid AS place, " : marked ? `t.${marked} AS mark, ` : "";
  const numbered = `(SELECT ${handle}${digested} AS digest, ROW_NUMBER() OVER (PARTITION BY ${digested} ORDER BY (SELECT NULL)) AS n
    FROM ${table.sql} AS t WHERE ${where})`;
  const isSurplus = (alias: string) => `y.digest = ${alias}.digest AND ${alias}.n > y.kept`;
  const [rows, others, on] = babelfish
    ? [
        table.sql,
        `(SELECT x.place FROM ${numbered} AS x JOIN ${tally} AS y ON ${isSurplus("x")}) AS z`,
        "z.place = t.ctid",
      ]
    : [numbered, `${tally} AS y`, isSurplus("t")];
  return mark
    ? dialect.update(rows, `${babelfish ? marked : "mark"} = ${mark.deleted}`, others, on)
    : dialect.delete(rows, others, on);
}
