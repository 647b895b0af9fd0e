import type { RowtrailError } from "../../base/index.js";
import type { Row } from "../../rows/index.js";
import type { TableDefinition } from "../definitions.js";
import type { MomentOptions } from "../types.js";
import type { OnWait } from "../waits.js";
import type { Capacity, System } from "./capacity.js";
import type { References } from "./references.js";
import type { Field, NewColumn, Relation, SqlColumn, Surplus, Table, TableColumn } from "./relations.js";
import type { Constraints } from "./rules.js";
import type { Loader, Reading } from "./transfer.js";

export type Right = "SELECT" | "INSERT" | "UPDATE" | "DELETE";

/** What a witness needs to know of a table. Each part is only ever compared with its earlier self. */
export interface Fingerprint {
  server: string;
  table: string;
  definition: string;
  /** A whole number for the row `q`, which changes when the row does, and which can be summed without overflow. */
  rowHash: string;
}

/** Something that can drop or alter a write without an error. */
export interface Interceptor {
  /** For messages: `the trigger "keep"`. */
  label: string;
  on: Right[];
  /** It rewrites the table's statements, so they can't be parts of another. */
  rewrites?: boolean;
}

/** One database's way of spelling things. Pure. */
export interface Dialect {
  system: System;
  /** Changing a table's definition commits. So that is done before the first row is written, or after the last is committed. */
  definitionsCommit?: boolean;
  /** A foreign key is checked after each row, and not at the end of its statement. */
  checksEachRow?: boolean;
  /** A table may be one without transactions. */
  hasLooseTables?: boolean;
  quote(name: string): string;
  boolean(value: boolean): string;
  temporary(name: string): string;
  createTemporary(table: string, definitions: string[]): string;
  /** The nearest type that holds all of a capacity, or as much of it as any type does. */
  spell(capacity: Capacity, isKey: boolean): string;
  /** The type of a new column for values from the same kind of database, if it can stay as it is. */
  keep(native: string, isKey: boolean): string | undefined;
  /** A type followed by what else a new column needs. */
  define(native: string, isKey: boolean): string;
  addColumn(table: string, name: string, definition: string): string;
  renameColumn(table: string, from: string, to: string): string;
  alterColumn(table: string, column: TableColumn, native: string): string;
  /** A field of a temporary table, as a value for its column. */
  staged(alias: string, field: Field): string;
  /** A value of one column, such that it compares as the values of another do. Without this, it is cast and collated. */
  comparable?(value: string, from: SqlColumn, to: SqlColumn): string;
  /** A condition: two texts are the same character for character. */
  identical(column: SqlColumn, a: string, b: string): string;
  sameText(a: string, b: string): string;
  /** A bigint for a text. */
  hash(text: string): string;
  asText(expression: string): string;
  /** In these, the table is `t`. */
  update(table: string, assignments: string, joined: string, on: string): string;
  delete(table: string, joined: string, on: string): string;
  insert(table: string, columns: TableColumn[], select: string): string;
  /** Runs writes in order as one statement, at whose end the foreign keys are checked and act. */
  atOnce?(statements: string[]): string;
  /** Counts the rows of `from`, as `t`, and keeps others from changing them. */
  countLocking(from: string, where: string): string;
  /** `rest` is a SELECT statement without its first word. */
  selectFirst(count: number, rest: string): string;
}

/** A connection with one open transaction. Its errors are RowtrailErrors that don't yet name the place. */
export interface Session extends Reading, Loader, References, Constraints {
  /** The rows of the last result, as text. */
  run(sql: string): Promise<Row[]>;
  /** Runs a statement that holds a user's query, which may write nothing but temporary tables. */
  runGuarded(sql: string): Promise<Row[]>;
  describe(table: string): Promise<Table | null>;
  /** The quoted name that a new table would get. Throws if it can't be created, and be altered unless it is `appendOnly`. */
  nameForNew(table: string, appendOnly?: boolean): Promise<string>;
  /** Where definitions commit: makes a table with its primary key. Other sessions find it missing until `commit`. */
  createTable?(name: string, columns: NewColumn[], key: string[]): Promise<void>;
  /** Comes before a table is written. Throws if a write to it couldn't be rolled back, unless it goes `inSteps`. */
  admit?(table: Table, inSteps?: boolean): Promise<void>;
  lacksTransactions?(table: string): Promise<boolean>;
  tableNames(): Promise<string[]>;
  /** Throws unless the user has these rights, and those that writing the fields takes. */
  requireRights(table: Table, rights: Right[], fields: Field[]): Promise<void>;
  /** `relation` is the table itself, or a query on it. */
  fingerprint(table: Table, relation: Relation): Promise<Fingerprint>;
  /** A value for this column as text, whole, and different for different values. */
  exact(column: SqlColumn, expression: string): string;
  interceptors(table: Table): Promise<Interceptor[]>;
  /** Waits for a lock that lasts as long as the transaction. `confirm` throws if the lock isn't ours to take. */
  lock(name: string, confirm?: () => Promise<void>): Promise<void>;
  /** Takes such a lock in the database that has `table`, if it is free. */
  tryLock(name: string, table: string): Promise<boolean>;
  /** Gives the work's error, once what it wrote is undone. Throws it if it is transient, or has ended the transaction. */
  attempt(work: () => Promise<void>): Promise<RowtrailError | undefined>;
  /** Runs the checks and triggers that were deferred. */
  settle?(): Promise<void>;
  /** Moves the counters that inserted ids have passed. */
  advanceSequences(table: Table, inserted: Field[]): Promise<void>;
  /** A digest of a row's values, which is the same for equal rows only: 1.0 equals 1.00, and NULL equals NULL. */
  digest(cells: { column: SqlColumn; value: string }[]): string;
  removeSurplus(surplus: Surplus): string;
  /** Where that statement can only delete all of some equal rows: deletes those of which others stay. */
  thinOut?(surplus: Surplus): Promise<void>;
  /** Inserts a row of text unless its first column's value is there already. */
  insertIfAbsent(table: Table, columns: TableColumn[], row: string[]): Promise<void>;
  /** Throws OUTCOME_UNKNOWN if the server doesn't answer. */
  commit(): Promise<void>;
  /** Where a session goes on after `commit`: whether one has changed rows, or made a table. */
  hasWritten?(): boolean;
  /** Ends the transaction and keeps the connection, until `begin` starts another of the same mode. */
  rollback(): Promise<void>;
  begin(onWait?: OnWait): Promise<void>;
  /** Where connections are shared: hands this one on, in place of `close`. Nothing may be under way. Never throws. */
  release?(): Promise<void>;
  /** For a new session that reads: holds the wanted tables as they are now. */
  freeze(wanted: MomentOptions["wanted"], tracked?: boolean): Promise<Frozen>;
  /** Rolls back whatever isn't committed. Prompt, harmless to repeat, and never throws. */
  close(): Promise<void>;
}

export interface Database {
  dialect: Dialect;
  /** The name in `sources`. */
  name: string;
  /** Server and database, without secrets. */
  address: string;
  connect(mode: "read" | "write", onWait?: OnWait): Promise<Session>;
}

/** A connection that sees the moment. */
export interface Viewer {
  session: Session;
  /** Readies it for the next read. Throws if it no longer sees the moment. */
  reset(): Promise<unknown>;
}

/** What a database gives for a moment. */
export interface Frozen {
  defaultSchema: string;
  tables: { definition: TableDefinition; table: Table }[];
  first: Viewer;
  /** Opens another that sees the same. Without it there is only the first. */
  join?(): Promise<Viewer>;
}
