import { quote } from "../../base/index.js";
import { named } from "./columns.js";
import { deriveQuery } from "./read.js";
import type { Relation, TableColumn } from "./relations.js";
import { DatabaseError } from "./sessions.js";
import { collate, temporaryColumn } from "./sql.js";
import { DELETES, keyText, UPSERTS, type Work } from "./staging.js";
import type { TargetTable } from "./target.js";

/** The rows of the table that the destination's query selects, among those with a staged key. */
export interface Scope {
  /** A condition on the table, as `t`. */
  condition: string;
  /** Runs the query again. */
  refresh(): Promise<void>;
  /** Throws if the query doesn't select a row that was just written: no later run could find it. */
  requireWritten(): Promise<void>;
}

/** Whether the query's rows can be traced to the table's. Throws if they can't, unless the key alone is safe to use. */
export function isTraceable({ table, keys }: TargetTable, relation: Relation): boolean {
  const missing = keys.find((field) => !named(relation.columns, field.column.name));
  if (!missing) return true;
  const names = keys.map((field) => field.column.name);
  if (table.primaryKey.length > 0 && table.primaryKey.every((name) => names.includes(name))) return false;
  const fault = `the query doesn't select ${quote(missing.column.name)}, so its rows can't be found in the table`;
  throw new DatabaseError("BAD_QUERY", `${fault}. Add that column to it.`);
}

/** The columns that tell our row from another's with the same key: the primary key, or else all that can be compared. */
function tellingColumns({ dialect, table, keys }: Work, relation: Relation): TableColumn[] {
  const { system } = dialect;
  const shown = table.columns.filter(
    (column) => named(relation.columns, column.name)?.capacity.type === column.capacity.type,
  );
  const primary = shown.filter((column) => table.primaryKey.includes(column.name));
  const comparable = ({ capacity, native, selfReference }: TableColumn) =>
    !selfReference &&
    !capacity.opaque &&
    !["json", "binary"].includes(capacity.type) &&
    !(system === "sqlserver" && /^n?text$/.test(native));
  const telling = primary.length > 0 && primary.length === table.primaryKey.length ? primary : shown.filter(comparable);
  return telling.filter((column) => !keys.some((field) => field.column === column));
}

/** What the relation `q` shows for a column of the table, in that column's type. */
function shownFor({ dialect }: Work, relation: Relation, column: TableColumn): string {
  const found = named(relation.columns, column.name) ?? column;
  const selected = `q.${dialect.quote(found.name)}`;
  if (dialect.comparable) return dialect.comparable(selected, found, column);
  const cast = column.capacity.type === "text" ? dialect.asText(selected) : `CAST(${selected} AS ${column.native})`;
  return (found.capacity.type === column.capacity.type ? selected : cast) + collate(column);
}

/** A condition on the relation `q`: its key is in this stage. */
export function isStagedIn(work: Work, relation: Relation, stage: string): string {
  const { dialect, keys } = work;
  const same = keys.map((field) => `${shownFor(work, relation, field.column)} = ${dialect.staged("s", field)}`);
  return `EXISTS (SELECT 1 FROM ${work.temporary(stage)} AS s WHERE ${same.join(" AND ")})`;
}

export async function openScope(work: Work, query: string): Promise<Scope | undefined> {
  const { dialect, session, table, keys } = work;
  let relation: Relation | undefined = await deriveQuery(session, query);
  if (!isTraceable(work, relation)) return undefined;
  const first = relation;
  const scope = work.temporary("rowtrail_scope");
  const upserts = work.temporary(UPSERTS);
  const columns = [...keys.map((field) => field.column), ...tellingColumns(work, relation)];
  const parts = columns.map((column, at) => ({
    name: `k${at}`,
    own: `t.${dialect.quote(column.name)}`,
    value: shownFor(work, first, column),
    column,
  }));
  const keyParts = parts.slice(0, keys.length);
  const keyList = keyParts.map(({ name }) => `o.${name}`).join(", ");
  const sameKey = keyParts.map(({ name, own }) => `o.${name} = ${own}`).join(" AND ");
  const sameRest = parts
    .slice(keys.length)
    .map(({ name, own }) => `(o.${name} = ${own} OR (o.${name} IS NULL AND ${own} IS NULL))`);
  const sameRow = [sameKey, ...sameRest].join(" AND ");
  const staged = (values: string[]) =>
    keys.map((field, at) => `${values[at]} = ${dialect.staged("s", field)}`).join(" AND ");
  const [upserted, deleted] = [isStagedIn(work, first, UPSERTS), isStagedIn(work, first, DELETES)];

  const definitions = parts.map(({ name, column }) => temporaryColumn(name, column));
  await session.run(dialect.createTemporary(scope, [...definitions, "shared int NULL"]));
  let indexed = false;

  async function refresh() {
    relation ??= await session.derive(query);
    const select = `SELECT ${parts.map(({ value }) => value).join(", ")} FROM ${relation.sql} AS q`;
    const { prelude = "" } = relation;
    relation = undefined;
    await session.run(`DELETE FROM ${scope}`);
    await session.runGuarded(
      `${prelude} INSERT INTO ${scope} (${parts.map(({ name }) => name).join(", ")}) ${select} WHERE ${upserted} ` +
        `UNION ALL ${select} WHERE ${deleted} AND NOT ${upserted}`,
    );
    await session.prepareJoins?.(
      scope,
      keyParts.map(({ name }) => name),
      !indexed,
    );
    indexed = true;
    const sharedKeys = `(SELECT ${keyList} FROM ${scope} AS o JOIN ${table.sql} AS t ON ${sameKey} GROUP BY ${keyList} HAVING COUNT(*) > 1) AS x`;
    await session.run(
      dialect.update(
        scope,
        "shared = 1",
        sharedKeys,
        keyParts.map(({ name }) => `t.${name} = x.${name}`).join(" AND "),
      ),
    );
    const [unclear] = await session.run(
      dialect.selectFirst(
        1,
        `${keyParts.map(({ name }) => dialect.asText(`o.${name}`)).join(", ")} FROM ${scope} AS o LEFT JOIN ${table.sql} AS t ON ${sameRow} ` +
          `WHERE o.shared = 1 GROUP BY ${keyList} HAVING COUNT(${keyParts[0]?.own}) <> 1`,
      ),
    );
    if (!unclear) return;
    throw new DatabaseError(
      "AMBIGUOUS_ROW",
      `several rows have ${keyText(work, unclear)}, and the query's columns don't show which one it selects. ` +
        "Select the table's primary key in the query, or list more columns in uniqueColumns.",
    );
  }

  async function requireWritten() {
    const key = keys.map((field) => dialect.asText(`s.${field.staged}`)).join(", ");
    const found = `SELECT 1 FROM ${scope} AS o WHERE ${staged(keyParts.map(({ name }) => `o.${name}`))}`;
    const [outside] = await session.run(
      dialect.selectFirst(1, `${key} FROM ${upserts} AS s WHERE NOT EXISTS (${found})`),
    );
    if (!outside) return;
    throw new DatabaseError(
      "OUTSIDE_QUERY",
      `once written, the row ${keyText(work, outside)} wouldn't be among those that the destination's query selects, ` +
        "so no later run could find it. Widen the query, or give the rows the values that it asks for.",
    );
  }

  await refresh();
  const condition = `EXISTS (SELECT 1 FROM ${scope} AS o WHERE ${sameKey} AND (o.shared IS NULL OR ${sameRow}))`;
  return { condition, refresh, requireWritten };
}
