// Rows of a table without a key are told apart only by their values, so a delivery counts the equal ones.

import type { Field } from "./relations.js";
import { all, rowsOf } from "./sql.js";
import { DELETES, UPSERTS, type Work } from "./staging.js";
import { type Fitting, insertWhere, type Statements, statementsFor } from "./statements.js";

export interface Tally {
  /** A condition: the row is equal to one that is staged. */
  isTouched(alias: string): string;
  /** How many such rows there will be. */
  expected: number;
  isReached(): Promise<boolean>;
  /** Comes before the statement that deletes. */
  thinOut(): Promise<void>;
  statements(fitting?: Fitting): Statements;
}

export async function openTally(work: Work, copy: Field): Promise<Tally> {
  const { session, dialect, table, keys } = work;
  const [upserts, deletes, tally] = [
    work.temporary(UPSERTS),
    work.temporary(DELETES),
    work.temporary("rowtrail_tally"),
  ];
  const digestOf = (value: (field: Field) => string) =>
    session.digest(keys.map((field) => ({ column: field.column, value: value(field) })));
  const stored = (alias: string) => digestOf(({ column }) => `${alias}.${dialect.quote(column.name)}`);
  const staged = digestOf((field) => dialect.staged("s", field));
  const number = dialect.staged("s", copy);
  const isTallied = (digest: string, condition = "1 = 1") =>
    `EXISTS (SELECT 1 FROM ${tally} AS y WHERE y.digest = ${digest} AND ${condition})`;
  const isNew = work.created ? "1 = 1" : isTallied(staged, `${number} > y.kept`);
  const count = async (sql: string) => Number((await session.run(sql))[0]?.[0] ?? 0);
  const touched = `FROM ${rowsOf(table)} AS t WHERE ${isTallied(stored("t"))}`;

  async function assign(assignments: string, digests: string): Promise<void> {
    const counts = `(SELECT x.digest, COUNT(*) AS n FROM (${digests}) AS x GROUP BY x.digest) AS c`;
    await session.run(dialect.update(tally, assignments, counts, "t.digest = c.digest"));
  }

  const bytes = dialect.spell({ type: "binary", length: 32 }, true);
  await session.run(dialect.createTemporary(tally, [`digest ${bytes} NULL`, "had bigint NULL", "kept bigint NULL"]));
  let expected = 0;
  if (!work.created) {
    const select = (stage: string) => `SELECT ${staged}, 0, 0 FROM ${stage} AS s`;
    await session.run(`INSERT INTO ${tally} ${select(upserts)} UNION ${select(deletes)}`);
    await session.prepareJoins?.(tally, ["digest"], false);
    await assign("had = c.n, kept = c.n", `SELECT ${stored("t")} AS digest ${touched}`);
    const gone = isTallied(staged, `${number} <= y.had`);
    await assign("kept = t.had - c.n", `SELECT ${staged} AS digest FROM ${deletes} AS s WHERE ${gone}`);
    const added = await count(`SELECT COUNT(*) FROM ${upserts} AS s WHERE ${isNew}`);
    expected = added + (await count(`SELECT SUM(kept) FROM ${tally}`));
  }

  const surplus = (where: string) => ({ table, digest: stored("t"), digestOf: stored, tally, where });

  function statements({ spared }: Fitting = {}): Statements {
    const usual = statementsFor(dialect, work);
    const where = all([isTallied(stored("t"), "y.kept < y.had"), spared && `NOT (${spared})`]);
    return {
      ...usual,
      conditions: { ...usual.conditions, isDoomed: isTallied(stored("t"), "y.kept = 0"), isUpserted: () => "(1 = 0)" },
      delete: session.removeSurplus(surplus(where)),
      insert: insertWhere(dialect, work, isNew),
    };
  }

  return {
    isTouched: (alias) => isTallied(stored(alias)),
    expected,
    thinOut: async () => session.thinOut?.(surplus("1 = 1")),
    isReached: async () => (await count(`SELECT COUNT(*) ${touched}`)) === expected,
    statements,
  };
}
