// A row has no address here, so equal rows can be told apart only by counting.
import type { References } from "../database/references.js";
import type { SqlColumn, Surplus, Table } from "../database/relations.js";
import type { Session } from "../database/types.js";
import type { Client } from "./client.js";
import { dialect } from "./dialect.js";
import { stageColumn } from "./loader.js";
import { idOf, parseName, quote } from "./names.js";
import type { Transaction } from "./transaction.js";
import { exact, joined } from "./values.js";

const PAGE = 1_000;
/** Up to this many values, a scan for each is quick enough. */
const FEW = 4;
const PARTLY_KEPT = "y.kept BETWEEN 1 AND y.had - 1";

export function equalRows(
  client: Client,
  { run }: Transaction,
  { referencesTo }: References,
): Pick<Session, "digest" | "removeSurplus" | "thinOut"> {
  function comparable(column: SqlColumn, value: string): string {
    // Adding zero takes the sign off -0.
    if (column.capacity.type === "float") return `(${value} + 0e0)`;
    return column.capacity.type === "json" && client.normalizesJson ? `JSON_NORMALIZE(${value})` : value;
  }

  /** Deletes all the rows of these values, and puts back those that stay. */
  async function rewrite({ table, digest, tally }: Surplus): Promise<void> {
    const [columns, staying] = [
      table.columns.filter(({ generated }) => !generated),
      dialect.temporary("rowtrail_staying"),
    ];
    const on = `y.digest = ${digest} AND ${PARTLY_KEPT}`;
    const [names, values] = [
      columns.map((_column, at) => `c${at}`),
      columns.map(({ name }, at) => `t.${quote(name)} AS c${at}`),
    ];
    await run(
      dialect.createTemporary(
        staying,
        columns.map((column, at) => stageColumn(`c${at}`, column)),
      ),
    );
    await run(dialect.countLocking(table.sql, `EXISTS (SELECT 1 FROM ${tally} AS y WHERE ${on})`));
    await run(
      `INSERT INTO ${staying} SELECT ${names.join(", ")} FROM (SELECT ${values.join(", ")}, y.kept, ROW_NUMBER() OVER (PARTITION BY y.digest) AS n
       FROM ${table.sql} AS t JOIN ${tally} AS y ON ${on}) AS x WHERE x.n <= x.kept`,
    );
    await run(dialect.delete(table.sql, `${tally} AS y`, on));
    await run(dialect.insert(table.sql, columns, `SELECT ${names.join(", ")} FROM ${staying}`));
  }

  /** Whether a trigger or a foreign key could tell a row that was put back from one that stayed. */
  const isWatched = async (table: Table) =>
    table.hasTriggers ||
    table.hidesTriggers ||
    (await referencesTo([idOf(parseName(table.sql, client.database))], table.sql)).length > 0;

  /** Only DELETE with a LIMIT takes some equal rows and leaves others, and that is a scan for each value. */
  async function thinOut(surplus: Surplus): Promise<void> {
    const { table, digestOf, tally } = surplus;
    const values = Number((await run(`SELECT COUNT(*) FROM ${tally} AS y WHERE ${PARTLY_KEPT}`))[0]?.[0]);
    if (values === 0) return;
    if (values > FEW && !(await isWatched(table))) return rewrite(surplus);
    for (let after = ""; ; ) {
      const page = await run(
        `SELECT HEX(y.digest), COUNT(*) - y.kept FROM ${table.sql} AS t JOIN ${tally} AS y ON y.digest = ${digestOf("t")}
         WHERE ${PARTLY_KEPT} AND y.digest > X'${after}' GROUP BY y.digest, y.kept ORDER BY y.digest LIMIT ${PAGE}`,
      );
      for (const [digest, extra] of page.filter(([, count]) => Number(count) > 0))
        await run(`DELETE FROM ${table.sql} WHERE ${digestOf(table.sql)} = X'${digest}' LIMIT ${extra}`);
      if (page.length < PAGE) return;
      after = page.at(-1)?.[0] ?? "";
    }
  }

  return {
    digest: (cells) =>
      `UNHEX(SHA2(${joined(cells.map(({ column, value }) => exact(column, comparable(column, value))))}, 256))`,
    removeSurplus: ({ table, digest, tally, where }) =>
      dialect.delete(table.sql, `${tally} AS gone`, `gone.digest = ${digest} AND gone.kept = 0 AND ${where}`),
    thinOut,
  };
}
