import type { Field } from "./relations.js";
import { all, rowsOf, settable } from "./sql.js";
import { DELETES, UPSERTS } from "./staging.js";
import type { TargetTable } from "./target.js";
import type { Dialect } from "./types.js";

/** How a table's statements fit in with the foreign keys. */
export interface Fitting {
  /** References that are updated last, when the rows that they name exist. */
  late?: Field[];
  /** Those of them that are inserted as NULL. */
  blank?: Field[];
  /** Those of them that let go first, by becoming NULL. */
  loosened?: Field[];
  /** A condition on `t`: the rows that the delete leaves. */
  spared?: string;
  /** The upserts still see the deleted rows, as in one statement with the delete. */
  seesDoomed?: boolean;
}

/** Assignments for `t`, and those that keep an update from putting the time into its key. */
export function keepingKey(dialect: Dialect, { keys }: TargetTable, ...assignments: string[]): string {
  const stamped = keys.filter(({ column }) => column.stampsUpdates).map(({ column }) => settable(dialect, column.name));
  return [...assignments, ...stamped.map((name) => `${name} = ${name}`)].join(", ");
}

/** Inserts the upserts, as `s`, that meet a condition. */
export function insertWhere(dialect: Dialect, target: TargetTable, condition: string, blank: Field[] = []): string {
  const { table, inserted, mark } = target;
  const isOurs = mark && mark.active !== "DEFAULT" && !inserted.some((field) => field.column === mark.column);
  const marks = isOurs ? [mark] : [];
  const values = inserted.map((field) => (blank.includes(field) ? "NULL" : dialect.staged("s", field)));
  return dialect.insert(
    table.sql,
    [...inserted, ...marks].map(({ column }) => column),
    `SELECT ${[...values, ...marks.map(({ active }) => active)].join(", ")} FROM ${target.temporary(UPSERTS)} AS s WHERE ${condition}`,
  );
}

/**
 * The SQL that moves staged rows into the table. The table is `t`, upserts are `s` and deletes are `d`.
 * `inScope` is a condition on `t`, when the destination has a query.
 */
export function statementsFor(dialect: Dialect, target: TargetTable, inScope?: string, fitting: Fitting = {}) {
  const { table, keys, updated, mark } = target;
  const { late = [], blank = [], loosened = [], spared, seesDoomed } = fitting;
  const rows = rowsOf(table);
  const upserts = `${target.temporary(UPSERTS)} AS s`;
  const deletes = `${target.temporary(DELETES)} AS d`;
  const name = ({ column }: Pick<Field, "column">) => settable(dialect, column.name);
  const own = (field: Field) => `t.${dialect.quote(field.column.name)}`;
  const given = (field: Field, alias = "s") => dialect.staged(alias, field);
  const assign = (field: Field) => `${name(field)} = ${given(field)}`;
  const differs = (field: Field) =>
    `CASE WHEN ${own(field)} = ${given(field)} OR (${own(field)} IS NULL AND ${given(field)} IS NULL) THEN 0 ELSE 1 END = 1`;
  const stagedKey = keys.map((field) => dialect.asText(`s.${field.staged}`)).join(", ");

  const loose = keys.filter((field) => field.column.loose);
  const equal = (alias: string, fields = keys) => all(fields.map((field) => `${own(field)} = ${given(field, alias)}`));
  // Postgres keeps 1.0 and 1, or 1 day and 24 hours, as they were written. Read as text, they are different keys.
  const keepsSpelling = ({ source, column: { capacity, generated } }: Field) =>
    dialect.system === "postgresql" &&
    source.type === "text" &&
    !generated &&
    (capacity.opaque || capacity.type === "decimal");
  const spelled = keys.filter((field) => field.column.loose || keepsSpelling(field));
  const identical = (alias: string, fields = loose) =>
    all(fields.map((field) => dialect.identical(field.column, own(field), given(field, alias))));
  const marked = mark?.isMarked("t");
  const live = marked && `NOT ${marked}`;

  // A query may hide marked rows. One is taken for ours unless its primary key shows that it is another's.
  const restOfPrimaryKey = updated.filter((field) => table.primaryKey.includes(field.column.name));
  const ours = inScope && marked ? `(${inScope} OR ${all([marked, equal("s", restOfPrimaryKey)])})` : inScope;
  const lacks =
    target.lacking && `(${target.lacking.map(({ name }) => `t.${dialect.quote(name)} IS NULL`).join(" OR ")})`;
  const filled = target.fields.filter(({ column }) => target.lacking?.includes(column));
  const isFilled = lacks && filled.length > 0 && `(${lacks} OR (${equal("s", filled)}))`;
  const doomed = all([equal("d"), identical("d"), lacks, inScope, live]);
  const isDoomed = `EXISTS (SELECT 1 FROM ${deletes} WHERE ${doomed})`;
  const ownKey = keys.map(own).join(", ");
  const shared =
    `SELECT ${keys.map((field) => `${own(field)} AS ${field.staged}`).join(", ")} FROM ${rows} AS t ` +
    `${inScope ? `WHERE ${inScope}${restOfPrimaryKey.length > 0 ? "" : ` OR ${marked}`} ` : ""}GROUP BY ${ownKey} HAVING COUNT(*) > 1`;
  const isShared = `EXISTS (SELECT 1 FROM (${shared}) AS twin WHERE ${all(keys.map((field) => `twin.${field.staged} = ${given(field)}`))})`;
  // A marked row that shares its key is another row, unless the primary key says otherwise.
  const isTheRow = [
    live,
    ...(restOfPrimaryKey.length > 0 ? [`(${equal("s", restOfPrimaryKey)})`] : []),
    `NOT ${isShared}`,
  ];
  const matched = all([
    equal("s"),
    isFilled,
    ours,
    target.twins && `(${isTheRow.join(" OR ")})`,
    seesDoomed && `NOT ${isDoomed}`,
  ]);
  /** A condition on `s`: it has no row that meets this one too. */
  function isUnmatched(condition?: string): string {
    const where = all([matched, condition]);
    const isIndexed = keys.some(({ column }) => column.name === table.primaryKey[0]);
    if (dialect.system !== "mysql" || isIndexed) return `NOT EXISTS (SELECT 1 FROM ${rows} AS t WHERE ${where})`;
    // Without an index, MariaDB would scan the table for each upsert. It indexes a subquery's result if that is short.
    const isSized = ({ column }: Field) => ["text", "binary", "json"].includes(column.capacity.type);
    const key = keys.map((field) => (isSized(field) ? `UNHEX(SHA2(${given(field)}, 256))` : given(field))).join(", ");
    return `(${key}) NOT IN (SELECT ${key} FROM ${upserts} JOIN ${rows} AS t ON ${where})`;
  }
  const deleted = all([doomed, spared && `NOT (${spared})`]);

  const revive = mark && !updated.some((field) => field.column === mark.column) ? mark : undefined;
  const links = updated.filter((field) => late.includes(field) && !field.column.identity);
  const plain = updated.filter((field) => !late.includes(field) && !field.column.identity);
  // An update that follows the one of these columns must not give them the time.
  const unstamped = plain.filter(({ column }) => column.stampsUpdates).map(assign);
  const counters = updated.filter((field) => field.column.identity);
  const update = (assignments: string[], on: string) =>
    assignments.length > 0 ? [dialect.update(rows, keepingKey(dialect, target, ...assignments), upserts, on)] : [];
  const groupedKey = keys.map((field) => given(field)).join(", ");

  return {
    conditions: {
      matched,
      isUnmatched,
      doomed,
      differs,
      /** These two are on `t` alone. */
      isDoomed,
      isUpserted: (condition = "1 = 1") => `EXISTS (SELECT 1 FROM ${upserts} WHERE ${matched} AND (${condition}))`,
      sameKey: all([equal("s"), identical("s")]),
      unrevived: revive && marked,
    },
    hasTwins: dialect.selectFirst(1, `1 AS found FROM ${upserts} GROUP BY ${groupedKey} HAVING COUNT(*) > 1`),
    /** Two staged keys that the table takes for one. */
    findTwins: dialect.selectFirst(
      2,
      `${stagedKey} FROM ${upserts} JOIN (${dialect.selectFirst(
        1,
        `${keys.map((field) => `${given(field)} AS ${field.staged}`).join(", ")} FROM ${upserts} GROUP BY ${groupedKey} HAVING COUNT(*) > 1`,
      )}) AS twin ON ${all(keys.map((field) => `twin.${field.staged} = ${given(field)}`))}`,
    ),
    /** A staged key, then the different key of a row that stays and that the table takes for the same. */
    findClash:
      loose.length > 0 &&
      dialect.selectFirst(
        1,
        `${stagedKey}, ${keys.map((field) => dialect.asText(own(field))).join(", ")} FROM ${upserts} JOIN ${rows} AS t ON ${all(
          [equal("s"), `NOT (${identical("s")})`, inScope, live],
        )} WHERE NOT EXISTS (SELECT 1 FROM ${deletes} WHERE ${all([equal("d"), identical("d")])})`,
      ),
    findRenumbered: counters.map((field) => ({
      field,
      sql: dialect.selectFirst(
        1,
        `${stagedKey} FROM ${upserts} JOIN ${rows} AS t ON ${matched} WHERE ${differs(field)}`,
      ),
    })),
    /** Such a row can get its number back only by being deleted and inserted. */
    replaceRenumbered:
      counters.length > 0 &&
      `INSERT INTO ${target.temporary(DELETES)} (${keys.map((field) => field.staged).join(", ")}) ` +
        `SELECT ${keys.map((field) => `s.${field.staged}`).join(", ")} FROM ${upserts} JOIN ${rows} AS t ON ${matched} ` +
        `WHERE ${counters.map(differs).join(" OR ")}`,
    /** Lets go of rows that are about to be deleted; `link` sets the new references. */
    unlink: loosened.flatMap((field) =>
      update([`${name(field)} = NULL`], all([matched, `${own(field)} IS NOT NULL`, differs(field)])),
    ),
    /** Rows that are deleted after their parents let go of them too. */
    unlinkDoomed: blank.map((field) =>
      dialect.update(
        rows,
        keepingKey(dialect, target, `${name(field)} = NULL`),
        deletes,
        all([doomed, `${own(field)} IS NOT NULL`]),
      ),
    ),
    delete: mark
      ? dialect.update(rows, keepingKey(dialect, target, `${name(mark)} = ${mark.deleted}`), deletes, deleted)
      : dialect.delete(rows, deletes, deleted),
    /** A marked row may come back with its key spelled differently. */
    respell: mark ? update(spelled.map(assign), all([matched, `NOT (${identical("s", spelled)})`])) : [],
    update: update(plain.map(assign), matched),
    revive: revive ? update([`${name(revive)} = ${revive.active}`, ...unstamped], all([matched, marked])) : [],
    insert: insertWhere(dialect, target, isUnmatched(), blank),
    link: update(
      links.length > 0 ? [...links.map(assign), ...unstamped] : [],
      all([matched, `(${links.map(differs).join(" OR ")})`]),
    ),
  };
}

export type Statements = ReturnType<typeof statementsFor>;
