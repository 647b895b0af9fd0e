// Tables, their columns, and what can be selected from.

import type { Column } from "../../rows/index.js";
import type { Typed } from "./capacity.js";

/** A column of a table or of a query's result. */
export interface SqlColumn extends Typed {
  name: string;
  /** Its table's id and its number there, with a space between. Renaming it changes neither. */
  place?: string;
  /** As SQL. */
  collation?: string;
  /** Different text can compare as equal: `ab` and `AB`, or `ab` and `ab `. */
  loose?: boolean;
}

export interface TableColumn extends SqlColumn {
  nullable: boolean;
  hasDefault: boolean;
  /** Computed by the database, and never written. */
  generated: boolean;
  /** Takes a given value only on insert, and only when told to. */
  identity: boolean;
  /** Part of a foreign key to its own table. */
  selfReference: boolean;
  /** This user may not read it, or may be shown a mask. */
  concealed?: boolean;
  /** It is on Babelfish, which speaks T-SQL and stores as Postgres does. */
  babelfish?: boolean;
  /** An update that doesn't set it gives it the time. */
  stampsUpdates?: boolean;
  /** The end of its definition, which MySQL forgets unless a change of type repeats it. */
  attributes?: string;
}

export interface Table {
  /** Quoted, with its schema. */
  sql: string;
  /** For messages. */
  label: string;
  columns: TableColumn[];
  primaryKey: string[];
  hasTriggers: boolean;
  /** It may have some that this user can't see. */
  hidesTriggers?: boolean;
  /** Other tables inherit from it, and their rows are their own. */
  only?: boolean;
}

/** A column of a table that is to be created. */
export interface NewColumn {
  name: string;
  definition: string;
  nulls: "NULL" | "NOT NULL";
}

/** Something to select from. */
export interface Relation {
  sql: string;
  columns: SqlColumn[];
  primaryKey?: string[];
  only?: boolean;
  /** A WITH clause, which must start any statement that selects from it. */
  prelude?: string;
  /** A further column, which gives the order of the rows. */
  order?: string;
}

/** A column that a delivery writes. */
export interface Field {
  source: Column;
  /** Its position in the delivery's rows. */
  index: number;
  column: TableColumn;
  /** Its name in the temporary tables. */
  staged: string;
}

/** The rows of a table, as `t`, beyond the number of equal ones that are to stay. */
export interface Surplus {
  table: Table;
  digest: string;
  /** The same for the table under another name. */
  digestOf(alias: string): string;
  /** A temporary table with `digest`, and `kept` for how many stay. */
  tally: string;
  where: string;
}
