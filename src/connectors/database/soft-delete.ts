import { quote } from "../../base/index.js";
import { type ColumnType, parseValue } from "../../rows/index.js";
import { named, unknownColumn } from "./columns.js";
import type { Table, TableColumn } from "./relations.js";
import { DatabaseError } from "./sessions.js";
import type { SoftDelete } from "./settings.js";
import type { Dialect } from "./types.js";

/** Soft delete, as SQL for one table. */
export interface Mark {
  column: TableColumn;
  deleted: string;
  /** What a live row gets: an expression, or DEFAULT. */
  active: string;
  /** A condition that is never NULL, on the table or query called `alias`. */
  isMarked(alias: string): string;
}

const TEXT = /'[^']*'/g;
/** Text, perhaps with its type in front, and the type of a cast. */
const CONSTANT = /(?:\b(?:date|time\w*)\s*)?'[^']*'|(?:::|\bAS\s)\s*[\w."]+(?: with(?:out)? time zone)?/gi;
const CLOCK = /now|date|time|clock/i;
const UNPREDICTABLE = /newid|uuid|random|user/i;

function isMoment(expression: string): boolean {
  return CLOCK.test(expression.replace(TEXT, "")) && !UNPREDICTABLE.test(expression);
}

/** Whether the mark differs from one delete to the next, so that rows can't be recognised by comparing with it. */
function varies(expression: string): boolean {
  const calls = expression.replace(CONSTANT, "");
  return CLOCK.test(calls) || UNPREDICTABLE.test(calls) || (isMoment(expression) && /'(now|today)'/i.test(expression));
}

function flagOf(expression: string): boolean | undefined {
  const flag = parseValue("boolean", expression.replace(/^N?'(.*)'$/, "$1"));
  return flag === undefined ? undefined : flag === "true";
}

/** The type of `deleted_field` in a table that Rowtrail creates. */
export function markType({ deleted }: SoftDelete): ColumnType {
  if (/^(true|false|0|1)$/i.test(deleted)) return "boolean";
  if (/^-?\d+$/.test(deleted)) return "integer";
  return isMoment(deleted) ? "timestamptz" : "text";
}

function activeValue(dialect: Dialect, column: TableColumn, deleted: string): string {
  const flag = flagOf(deleted);
  if (column.capacity.type === "boolean" && flag !== undefined) return dialect.boolean(!flag);
  if (column.hasDefault) return "DEFAULT";
  if (column.capacity.type === "integer" && flag !== undefined) return flag ? "0" : "1";
  if (column.nullable && !/^null$/i.test(deleted)) return "NULL";
  const fault = `soft_delete doesn't know what ${quote(column.name)} holds in a row that isn't deleted`;
  throw new DatabaseError("BAD_CONFIG", `${fault}. Set active_value, or give the column a default.`);
}

export function markFor(dialect: Dialect, table: Table, settings: SoftDelete): Mark {
  const column = named(table.columns, settings.field);
  if (!column) throw unknownColumn("deleted_field", settings.field, table.columns);
  const spell = (expression: string) => {
    const flag = column.capacity.type === "boolean" ? flagOf(expression) : undefined;
    return flag === undefined ? `(${expression})` : dialect.boolean(flag);
  };
  const deleted = spell(settings.deleted);
  const active = settings.active ? spell(settings.active) : activeValue(dialect, column, settings.deleted);
  const isMarked = (alias: string) => {
    const field = `${alias}.${dialect.quote(column.name)}`;
    if (/^null$/i.test(settings.deleted)) return `(${field} IS NULL)`;
    if (!varies(settings.deleted)) return `(${field} IS NOT NULL AND ${field} = ${deleted})`;
    const live = /^(DEFAULT|\(?NULL\)?)$/i.test(active) ? "" : ` AND ${field} <> ${active}`;
    return `(${field} IS NOT NULL${live})`;
  };
  if (varies(settings.deleted) && active === "DEFAULT" && !column.nullable) {
    const fault = `soft_delete can't tell which values of ${quote(column.name)} mean that a row is deleted`;
    throw new DatabaseError("BAD_CONFIG", `${fault}. Set active_value to what the other rows hold.`);
  }
  return { column, deleted, active: varies(settings.deleted) && active === "DEFAULT" ? "NULL" : active, isMarked };
}
