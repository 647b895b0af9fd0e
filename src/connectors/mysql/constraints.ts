import { quote as quoted } from "../../base/index.js";
import { baseName, capacityOf } from "../database/capacity.js";
import { named } from "../database/columns.js";
import type { Table, TableColumn } from "../database/relations.js";
import { BROKEN, type Constraints, columnsOfRule, OUR_NAME, type Present, type Rule } from "../database/rules.js";
import { causeOf } from "../database/sessions.js";
import type { TableId } from "../definitions.js";
import { createTextOf, NOT_THE_SERVERS } from "./catalog.js";
import type { Client } from "./client.js";
import { alterColumn, IS_LONG } from "./dialect.js";
import { indexParts } from "./indexes.js";
import { idOf, listOf, parseName, quote, sqlOf } from "./names.js";
import { references } from "./references.js";
import type { Rights } from "./rights.js";
import type { Transaction } from "./transaction.js";

const OURS = (name: string) => `${NOT_THE_SERVERS} AND ${name} LIKE 'rowtrail%'`;
/** The index that the server makes for a foreign key has that key's name, and goes with it. */
const PRESENT = [
  `SELECT DISTINCT INDEX_NAME, TABLE_SCHEMA, TABLE_NAME FROM information_schema.STATISTICS
   WHERE ${OURS("INDEX_NAME")} AND INDEX_NAME NOT LIKE 'rowtrail_link%'`,
  `SELECT CONSTRAINT_NAME, TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLE_CONSTRAINTS
   WHERE ${OURS("CONSTRAINT_NAME")} AND CONSTRAINT_TYPE = 'CHECK'`,
  `SELECT DISTINCT CONSTRAINT_NAME, TABLE_SCHEMA, TABLE_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME
   FROM information_schema.KEY_COLUMN_USAGE WHERE ${OURS("CONSTRAINT_NAME")} AND REFERENCED_TABLE_NAME IS NOT NULL`,
];

const columnsIn = (table: Table, names: string[]) => names.flatMap((name) => named(table.columns, name) ?? []);
const isLong = ({ native }: TableColumn) => IS_LONG.test(baseName(native));

/** What follows ADD, or why there can be none. */
function additionOf(table: Table, name: string, rule: Rule, parent = table): { clause: string } | string {
  const columns = columnsIn(table, columnsOfRule(rule));
  const names = columns.map((column) => column.name);
  const list = listOf(names);
  if (rule.kind === "check") return { clause: `CONSTRAINT ${name} CHECK (${rule.expression})` };
  if (rule.kind === "required") return { clause: `CONSTRAINT ${name} CHECK (${list} IS NOT NULL)` };
  if (new Set(names).size < names.length) return "it has a column twice";
  const long = columns.find(isLong);
  if (long && (rule.kind !== "index" || !/text|blob/.test(long.native)))
    return `MySQL can't index the whole of the column ${quoted(long.name)}, which is ${long.native}`;
  if (rule.kind === "key") return { clause: `PRIMARY KEY (${list})` };
  if (rule.kind === "link") {
    const referred = columnsIn(parent, rule.parentColumns).map((column) => column.name);
    return { clause: `CONSTRAINT ${name} FOREIGN KEY (${list}) REFERENCES ${parent.sql} (${listOf(referred)})` };
  }
  const parts =
    rule.kind === "unique"
      ? names.map(quote)
      : indexParts(columns.map((each) => ({ name: quote(each.name), type: each.native })));
  const sorted = parts.map((part, at) => `${part}${rule.columns[at]?.descending ? " DESC" : ""}`);
  return { clause: `${rule.kind === "unique" ? "UNIQUE " : ""}INDEX ${name} (${sorted.join(", ")})` };
}

export function constraints(
  client: Client,
  { run, attempt }: Transaction,
  rights: Rights,
): Omit<Constraints, "missingSchema"> {
  const idOfTable = (table: Table) => parseName(table.sql, client.database);

  /** Drops what has this name. A foreign key can't be without an index, so one that loses its own gets another. */
  async function drop(id: TableId, name: string): Promise<void> {
    const { indexes, foreignKeys } = await createTextOf(client, id);
    const isIndex = indexes.some((index) => index.name === name);
    const isLink = foreignKeys.some((key) => key.name === name);
    const staying = indexes.filter((index) => index.name !== name);
    const bare = foreignKeys.filter(
      ({ name: own, columns }) =>
        own !== name && !staying.some((index) => columns.every((column, at) => index.columns[at]?.name === column)),
    );
    const clauses = [
      ...(isLink ? [`DROP FOREIGN KEY ${quote(name)}`] : []),
      ...(isIndex ? [`DROP INDEX ${quote(name)}`] : []),
      ...(isLink || isIndex ? [] : [`DROP CONSTRAINT ${quote(name)}`]),
      ...bare.map((key) => `ADD INDEX ${quote(key.name)} (${listOf(key.columns)})`),
    ];
    await run(`ALTER TABLE ${sqlOf(id)} ${clauses.join(", ")}`);
  }

  return {
    async ourConstraints() {
      const present: Present[] = [];
      for (const query of PRESENT) {
        for (const [name, schema, table, home, parent] of await client.ask(query)) {
          if (!name || OUR_NAME.exec(name)?.[0] !== name) continue;
          const id = { schema: schema ?? "", name: table ?? "" };
          const parentId = home && parent ? idOf({ schema: home, name: parent }) : undefined;
          present.push({ name, table: idOf(id), parent: parentId, drop: () => drop(id, name) });
        }
      }
      return present;
    },

    async addConstraint(table, name, rule, parent) {
      const addition = additionOf(table, name, rule, parent);
      if (typeof addition === "string") return addition;
      const error = await attempt(async () => void (await run(`ALTER TABLE ${table.sql} ADD ${addition.clause}`)));
      if (!error) return undefined;
      return /CONSTRAINT_VIOLATED|DUPLICATE|VALUE_DOES_NOT_FIT/.test(error.code)
        ? BROKEN
        : causeOf(error.cause ?? error);
    },

    dropPrimaryKey: (table) => drop(idOfTable(table), "PRIMARY"),

    async uniquesOf(table) {
      const id = idOfTable(table);
      const { indexes, foreignKeys } = await createTextOf(client, id);
      const incoming = await references(client, rights).referencesTo([idOf(id)], table.sql);
      const linked = [
        ...foreignKeys.flatMap(({ columns }) => columns),
        ...incoming.flatMap(({ columns }) => columns.map(({ parent }) => parent)),
      ];
      return indexes
        .filter(({ unique }) => unique)
        .map(({ columns }) => columns.map(({ name }) => ({ name, linked: linked.includes(name) })));
    },

    setNullable: (table, column, nullable) => alterColumn(table.sql, { ...column, nullable }, column.native),

    async redefine(table, column, native) {
      const { type, length, range } = capacityOf("mysql", native);
      if (native === column.native || type !== column.capacity.type) return undefined;
      // Texts of any lengths can refer to each other.
      if (length !== undefined && !isLong(column)) return undefined;
      const name = quote(column.name);
      const misfit =
        type === "integer"
          ? range && `${name} NOT BETWEEN ${range[0]} AND ${range[1]}`
          : length && `CHAR_LENGTH(${name}) > ${length}`;
      if (!misfit || (await run(`SELECT 1 FROM ${table.sql} WHERE ${misfit} LIMIT 1`)).length > 0) return undefined;
      return alterColumn(table.sql, column, native);
    },
  };
}
