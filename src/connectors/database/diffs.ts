import { escapeCharacter, quote } from "../../base/index.js";
import { type JsonObject, stringifyJson } from "../../rows/index.js";
import type { DiffDestination, DiffDocument } from "../types.js";
import { baseName, type System } from "./capacity.js";
import { named } from "./columns.js";
import { describeCreated } from "./deliver.js";
import { fitter } from "./fit.js";
import type { Table, TableColumn } from "./relations.js";
import { DatabaseError, withSession } from "./sessions.js";
import type { Database, Session } from "./types.js";

const PLAIN = ["uuid", "name", "date", "version"] as const;
const NESTED = ["updates", "inserts", "deletes", "stats"] as const;
const NAMES = [...PLAIN, ...NESTED];

const LAYOUT: Record<System, { uuid: string; text: string; date: string; json: string }> = {
  postgresql: { uuid: "uuid", text: "varchar(255)", date: "timestamp", json: "jsonb" },
  mysql: {
    uuid: "char(32)",
    text: "varchar(255) CHARACTER SET utf8mb4",
    date: "datetime(6)",
    json: "longtext CHARACTER SET utf8mb4",
  },
  sqlserver: { uuid: "uniqueidentifier", text: "nvarchar(max)", date: "datetime2(6)", json: "nvarchar(max)" },
};

const LONGEST_TEXT = { postgresql: "text", sqlserver: "nvarchar(max)", mysql: "longtext" };

function createStatement({ dialect }: Database, table: string): string {
  const { uuid, text, date, json } = LAYOUT[dialect.system];
  const types = [`${uuid} NOT NULL PRIMARY KEY`, text, date, text, json, json, json, json];
  return `CREATE TABLE ${table} (${NAMES.map((name, at) => `${dialect.quote(name)} ${types[at]}`).join(", ")})`;
}

function layoutOf(table: Table): TableColumn[] {
  return NAMES.map((name) => {
    const column = named(table.columns, name);
    if (column) return column;
    const advice = `Name a table with the columns ${NAMES.join(", ")}, or a new one, which is then created.`;
    throw new DatabaseError("MISSING_COLUMN", `the table has no column ${quote(name)}. ${advice}`);
  });
}

/** JSON in ASCII alone, which means the same in every code page. */
function asciiJson(json: string): string {
  return json.replace(/[\u0080-\uffff]/g, escapeCharacter);
}

/** Where a document holds text that jsonb refuses. */
function placeOfNul({ updates, inserts, deletes }: DiffDocument): string {
  const rows: JsonObject[] = [...updates.flatMap((update) => [update.new, update.old]), ...inserts, ...deletes];
  for (const row of rows) {
    const name = Object.keys(row).find((column) => stringifyJson(row[column]).includes("\\u0000"));
    if (name !== undefined) return ` It is in the column ${quote(name)} of the row ${quote(stringifyJson(row))}.`;
  }
  return "";
}

/** An old layout's datetime takes fewer digits. The document's date is Rowtrail's own, not a source's value. */
function dateFor(system: System, { native, capacity }: TableColumn, date: string): string {
  if (system !== "mysql") return /^(small)?datetime$/.test(native) ? date.slice(0, 23) : date;
  return date.slice(0, 20 + (capacity.scale ?? 6)).replace(/\.$/, "") + (capacity.type === "timestamptz" ? "Z" : "");
}

function cellsOf(system: System, columns: TableColumn[], document: DiffDocument): string[] {
  return columns.map((column, at) => {
    const name = NAMES[at] ?? "uuid";
    const value = document[name];

    if (name === "date") return dateFor(system, column, document.date);
    if (name === "uuid" && column.capacity.length === 32) return document.uuid.replaceAll("-", "");
    const narrow =
      system === "mysql"
        ? !/^(utf8mb4|$)/.test(column.collation ?? "")
        : system === "sqlserver" && ["varchar", "text"].includes(baseName(column.native));
    const text = typeof value === "string" ? value : narrow ? asciiJson(stringifyJson(value)) : stringifyJson(value);
    const type = column.capacity.type;
    const fitted = fitter({ name, type }, column, { system, verbatim: false })(text);
    if (typeof fitted === "string") return fitted;
    throw new DatabaseError(
      "VALUE_DOES_NOT_FIT",
      `the column ${quote(column.name)} (${column.native}) can't take the diff document: its ${name} ${fitted.reason}.` +
        `${fitted.hopeless ? placeOfNul(document) : ""} Change the column to ${LONGEST_TEXT[system]}.`,
    );
  });
}

export function diffDestination(database: Database, name: string): DiffDestination {
  async function created(session: Session): Promise<Table> {
    const table = await session.nameForNew(name, true);
    await session.run(createStatement(database, table));
    return describeCreated(session, table);
  }
  return {
    check: (signal) =>
      withSession(database, "read", name, signal, async (session) => {
        const table = await session.describe(name);
        if (!table) return void (await session.nameForNew(name, true));
        layoutOf(table);
        await session.requireRights(table, ["SELECT", "INSERT"], []);
      }),
    write: (document, { signal }) =>
      withSession(database, "write", name, signal, async (session) => {
        // Several pipelines may share the table, and be the first to need it at the same moment.
        const found = await session.describe(name);
        await session.lock(`diff documents ${found ? document.uuid : name}`);
        const table = found ?? (await session.describe(name)) ?? (await created(session));
        const columns = layoutOf(table);
        await session.insertIfAbsent(table, columns, cellsOf(database.dialect.system, columns, document));
        await session.commit();
      }),
  };
}
