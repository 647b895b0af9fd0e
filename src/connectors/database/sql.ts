import type { Relation, SqlColumn } from "./relations.js";

export const all = (conditions: (string | false | undefined)[]) => conditions.filter(Boolean).join(" AND ");

/** What to select from, update or delete from. */
export const rowsOf = ({ sql, only }: Relation) => (only ? `ONLY ${sql}` : sql);

export const collate = ({ collation }: SqlColumn) => (collation ? ` COLLATE ${collation}` : "");

/** Defines a column of a temporary table that holds and compares values as `like` does. */
export const temporaryColumn = (name: string, like: SqlColumn) => `${name} ${like.native}${collate(like)} NULL`;
