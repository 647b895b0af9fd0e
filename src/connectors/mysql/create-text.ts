// Reads SHOW CREATE TABLE, which tells any user of a table all about it. MariaDB's catalog hides constraints from a reader.
import type { CheckDefinition, ForeignKeyDefinition, ReferentialAction, TableId } from "../definitions.js";
import { NAME, namesIn, quote, unquoted } from "./names.js";

export interface Index {
  /** The primary key is PRIMARY. */
  name: string;
  unique: boolean;
  /** Empty if any part is an expression, or the index isn't a B-tree. */
  columns: { name: string; descending: boolean; prefix: boolean }[];
}

export interface ColumnText {
  type: string;
  /** What follows the type, the collation and NULL or NOT NULL: a default, AUTO_INCREMENT, a comment. */
  attributes: string;
  /** MariaDB's JSON is text with a check. */
  isJson: boolean;
}

export interface CreateText {
  columns: Map<string, ColumnText>;
  indexes: Index[];
  foreignKeys: ForeignKeyDefinition[];
  checks: CheckDefinition[];
}

const TEXT = "'(?:[^'\\\\]|\\\\.)*'";
const TOKEN = new RegExp(`${TEXT}|${NAME}|[(),]|[^'"\`(),]+`, "gs");

/** The parts of the first list in parentheses, and what follows it. Names get backticks, also under ANSI_QUOTES. */
function firstList(text: string): { items: string[]; rest: string } {
  const items = [""];
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === ")" && --depth === 0) return { items: items.map((item) => item.trim()), rest: text.slice(index + 1) };
    if (token === "," && depth === 1) items.push("");
    else if (depth > 0) items[items.length - 1] += token[0] === '"' ? quote(unquoted(token)) : token;
    if (token === "(") depth++;
  }
  return { items: [], rest: "" };
}

const COLUMN = new RegExp(
  `^(${NAME}) (\\w+(?:\\((?:${TEXT}|[^')])*\\))?(?: unsigned)?)(?: zerofill)?(?: /\\*.*?\\*/)?` +
    "(?: CHARACTER SET \\w+)?(?: COLLATE \\w+)?(?: NOT NULL| NULL)?(?: DEFAULT NULL)?(.*)$",
  "s",
);
const INDEX = new RegExp(`^(PRIMARY |UNIQUE |\\w+ )?KEY (${NAME})?`);
const INDEX_PART = new RegExp(`^(${NAME})(\\(\\d+\\))?( DESC)?$`);
const CONSTRAINT = new RegExp(`^CONSTRAINT (${NAME}) (FOREIGN KEY|CHECK) `);
const PARENT = new RegExp(`^ REFERENCES (?:(${NAME})\\.)?(${NAME})`);

/** Where a column's own check starts, outside its default and its comment. */
const checkAt = (attributes: string) =>
  attributes.replace(new RegExp(TEXT, "gs"), (text) => "'".repeat(text.length)).indexOf(" CHECK (");

function indexOf(item: string, kind: string, name: string): Index {
  const parts = firstList(item).items.map((part) => INDEX_PART.exec(part));
  const unique = /PRIMARY|UNIQUE/.test(kind);
  const columns = parts.flatMap((part) =>
    part ? { name: unquoted(part[1] ?? ""), prefix: Boolean(part[2]), descending: Boolean(part[3]) } : [],
  );
  return { name, unique, columns: columns.length === parts.length && (unique || kind === "") ? columns : [] };
}

function foreignKeyOf(item: string, name: string, home: string): ForeignKeyDefinition {
  const own = firstList(item);
  const [, schema, table = ""] = PARENT.exec(own.rest) ?? [];
  const referred = firstList(own.rest);
  const actionOn = (event: string) =>
    (new RegExp(`ON ${event} (CASCADE|SET NULL|RESTRICT)`).exec(referred.rest)?.[1] ??
      "NO ACTION") as ReferentialAction;
  return {
    name,
    columns: own.items.flatMap(namesIn),
    parent: { schema: schema ? unquoted(schema) : home, name: unquoted(table) },
    parentColumns: referred.items.flatMap(namesIn),
    onDelete: actionOn("DELETE"),
    onUpdate: actionOn("UPDATE"),
    deferrable: "no",
    valid: true,
  };
}

export function parseCreateText(text: string, { schema }: Pick<TableId, "schema">): CreateText {
  const parsed: CreateText = { columns: new Map(), indexes: [], foreignKeys: [], checks: [] };
  for (const item of firstList(text).items) {
    const [column, index, constraint] = [COLUMN, INDEX, CONSTRAINT].map((pattern) => pattern.exec(item));
    if (column) {
      const [, quoted = "", type = "", rest = ""] = column;
      const [name, at] = [unquoted(quoted), checkAt(rest)];
      const expression = at < 0 ? undefined : firstList(rest.slice(at)).items[0];
      const isJson = type === "longtext" && expression === `json_valid(${quoted})`;
      parsed.columns.set(name, { type, attributes: isJson ? rest.slice(0, at) : rest, isJson });
      if (expression && !isJson) parsed.checks.push({ name, expression });
    } else if (index) parsed.indexes.push(indexOf(item, index[1] ?? "", index[2] ? unquoted(index[2]) : "PRIMARY"));
    else if (constraint?.[2] === "CHECK") {
      const { items, rest } = firstList(item);
      if (!rest.includes("NOT ENFORCED"))
        parsed.checks.push({ name: unquoted(constraint[1] ?? ""), expression: items[0] ?? "" });
    } else if (constraint) parsed.foreignKeys.push(foreignKeyOf(item, unquoted(constraint[1] ?? ""), schema));
  }
  return parsed;
}
