// Rows that swap unique values, or one that takes the value of a row which can only be deleted after it, have no order.
// The row that holds the value first gets one that no row has, and then its own new value, or its delete.

import { named } from "./columns.js";
import type { Part } from "./parts.js";
import type { Field } from "./relations.js";
import { all, rowsOf, settable } from "./sql.js";
import { UPSERTS } from "./staging.js";
import { keepingKey } from "./statements.js";

/** Enough random digits that no two rows get the same. */
const DIGITS = 12;

/** Each is taken for a UUID. MySQL's own end in the same digits every time. */
const RANDOM = { postgresql: "gen_random_uuid()", sqlserver: "NEWID()", mysql: "LEFT(SHA2(UUID(), 256), 32)" };

/** A value of the field, for the row `t`, that no row has or is to get. */
async function spareValue({ work }: Part, field: Field, isLinked: boolean): Promise<string | undefined> {
  const { session, dialect, table } = work;
  const { name, nullable, capacity } = field.column;
  const own = `t.${dialect.quote(name)}`;

  // SQL Server takes two NULLs for equal.
  if (nullable && (dialect.system !== "sqlserver" || isLinked)) return "NULL";
  if (isLinked || capacity.opaque) return undefined;
  const random = RANDOM[dialect.system];
  if (capacity.type === "uuid") return random;
  if (capacity.type === "text") {
    // The old value follows, since a check may look for something in it.
    const text = `CONCAT(RIGHT(${dialect.asText(random)}, ${DIGITS}), ${own})`;
    return capacity.length === undefined ? text : `LEFT(${text}, ${capacity.length})`;
  }
  if (capacity.type !== "integer" && capacity.type !== "decimal") return nullable ? "NULL" : undefined;
  const values = `SELECT ${own} AS v FROM ${rowsOf(table)} AS t UNION ALL SELECT ${dialect.staged("s", field)} FROM ${work.temporary(UPSERTS)} AS s`;
  const [[span] = []] = await session.run(`SELECT ${dialect.asText("(MAX(v) - MIN(v) + 1)")} FROM (${values}) AS x`);
  return `${own} + ${span}`;
}

/** The statements that free the unique values which upserts want. Triggers would see them, so the table has none. */
export async function parkingOf(part: Part, inSteps: boolean): Promise<string[]> {
  const { work } = part;
  const { session, dialect, table, fields, updated, mark } = work;
  if (part.counts.upserts === 0 || updated.length === 0 || part.scope) return [];
  const { isDoomed, isUpserted, differs } = part.statements().conditions;
  const statements: string[] = [];
  for (const columns of await session.uniquesOf(table)) {
    const among = (list: Field[]) => list.filter(({ column }) => columns.some(({ name }) => named([column], name)));
    const changing = among(updated).filter(({ column }) => !column.identity);
    for (const field of changing.toReversed()) {
      const isLinked = columns.some(({ name, linked }) => linked && named([field.column], name));
      const value = await spareValue(part, field, isLinked);
      if (value === undefined) continue;
      const wanted = among(fields).map((each) => `t.${dialect.quote(each.column.name)} = ${dialect.staged("o", each)}`);
      // In one statement, the deletes come first anyway.
      const leaving = [isUpserted(changing.map(differs).join(" OR ")), ...(mark || !inSteps ? [] : [isDoomed])];
      const assignment = keepingKey(dialect, work, `${settable(dialect, field.column.name)} = ${value}`);
      const on = all([...wanted, `(${leaving.join(" OR ")})`]);
      statements.push(dialect.update(rowsOf(table), assignment, `${work.temporary(UPSERTS)} AS o`, on));
      break;
    }
  }
  return statements;
}
