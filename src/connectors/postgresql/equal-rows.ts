import type { SqlColumn, Surplus } from "../database/relations.js";
import { rowsOf } from "../database/sql.js";
import type { Session } from "../database/types.js";
import { dialect } from "./dialect.js";

function comparable({ capacity, native }: SqlColumn, value: string): string {
  if (capacity.type === "decimal" && native !== "money") return `trim_scale(${value})`;
  // Adding zero takes the sign off -0. The bytes don't depend on extra_float_digits.
  if (capacity.type === "float") return `float8send(${value}::float8 + 0)`;
  if (capacity.type !== "json") return value;
  // The text keeps 1.0 apart from 1.00, and the hash alone is too weak.
  return `jsonb_hash_extended(${value}::jsonb, 0) || translate(${value}::jsonb::text, '0.', '')`;
}

export const digest: Session["digest"] = (cells) =>
  `sha256(textsend(ROW(${cells.map(({ column, value }) => comparable(column, value)).join(", ")})::text))`;

export function removeSurplus({ table, digest: digested, tally, where }: Surplus): string {
  const rows = rowsOf(table);
  const numbered = `SELECT t.tableoid AS part, t.ctid AS place, ${digested} AS digest,
    row_number() OVER (PARTITION BY ${digested}) AS n FROM ${rows} AS t WHERE ${where}`;
  const surplus = `(${numbered}) AS x JOIN ${tally} AS y ON y.digest = x.digest AND x.n > y.kept`;
  return dialect.delete(rows, surplus, "t.tableoid = x.part AND t.ctid = x.place");
}
