import type { Relation, SqlColumn } from "./relations.js";
import type { Dialect } from "./types.js";

export const all = (conditions: (string | false | undefined)[]) => conditions.filter(Boolean).join(" AND ");

/** A column of `t` as an update sets it. In MySQL the bare name could mean a column of the joined table. */
export const settable = ({ system, quote }: Dialect, name: string) => `${system === "mysql" ? "t." : ""}${quote(name)}`;

/** What to select from, update or delete from. */
export const rowsOf = ({ sql, only }: Relation) => (only ? `ONLY ${sql}` : sql);

export const collate = ({ collation }: SqlColumn) => (collation ? ` COLLATE ${collation}` : "");

/** Defines a column of a temporary table that holds and compares values as `like` does. */
export const temporaryColumn = (name: string, like: SqlColumn) => `${name} ${like.native}${collate(like)} NULL`;
