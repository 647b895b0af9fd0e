// What lies under a destination, and what stands between a statement and its rows.
import { quote as quoted } from "../../base/index.js";
import type { Action, End, ForeignKey, References } from "../database/references.js";
import type { Table } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Interceptor, Right } from "../database/types.js";
import type { ReferentialAction, TableId } from "../definitions.js";
import { createTextOf, findTable, isTable, type Listed, listTables, NOT_THE_SERVERS, triggersOf } from "./catalog.js";
import type { Client } from "./client.js";
import type { Index } from "./create-text.js";
import { provesNoneHidden } from "./hidden-keys.js";
import { idOf, NAME, namesIn, sqlOf } from "./names.js";
import type { Rights } from "./rights.js";

const ACTIONS: Partial<Record<ReferentialAction, Action>> = { CASCADE: "cascade", "SET NULL": "reset" };
const WRITES: Right[] = ["INSERT", "UPDATE", "DELETE"];
/** The server stores a view with the database in front of each table. */
const SELECTED_FROM = new RegExp(`(?:from|join|,) ?\\(*(${NAME}\\.${NAME})(?!\\.)`, "gi");

/** The table itself, or those that a view selects from. `hidden` is a view whose text or tables this user may not see. */
async function tablesUnder(client: Client, found: Listed): Promise<{ tables: Listed[]; hidden?: Listed }> {
  if (!found.isView) return { tables: [found] };
  const [[text] = []] = await client.ask(
    `SELECT VIEW_DEFINITION FROM information_schema.VIEWS WHERE ${isTable(client, found)}`,
  );
  const tables = new Map<string, Listed>();
  for (const pair of new Set([...(text ?? "").matchAll(SELECTED_FROM)].map((match) => match[1] ?? ""))) {
    const [schema = "", name = ""] = namesIn(pair);
    for (const each of await listTables(client, { schema, name })) {
      const under = await tablesUnder(client, each);
      if (under.hidden) return under;
      for (const table of under.tables) tables.set(idOf(table), table);
    }
  }
  return { tables: [...tables.values()], hidden: tables.size === 0 ? found : undefined };
}

const areLoose = (tables: Listed[]) => tables.length > 0 && tables.every(({ hasTransactions }) => !hasTransactions);

export function references(client: Client, rights: Rights, noHiddenKeys = false) {
  async function under(table: Table) {
    const found = await findTable(client, table.sql);
    return { found, ...(found ? await tablesUnder(client, found) : { tables: [] }) };
  }

  async function endOf(id: TableId): Promise<End> {
    const [reads, locks] = [await rights.holds("SELECT", id), await rights.holds("UPDATE", id)];
    const grant = `Run ${rights.grant(["SELECT", "UPDATE"], id)}`;
    return {
      name: sqlOf(id),
      from: sqlOf(id),
      members: [idOf(id)],
      unreadable: reads ? undefined : `this user may not read them. ${grant}`,
      unlockable: locks ? undefined : `this user may not lock them. ${grant}`,
    };
  }

  async function referencesTo(members: string[]): Promise<ForeignKey[]> {
    const rows = await client.ask(
      `SELECT DISTINCT TABLE_SCHEMA, TABLE_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME
       FROM information_schema.KEY_COLUMN_USAGE WHERE ${NOT_THE_SERVERS} AND REFERENCED_TABLE_NAME IS NOT NULL ORDER BY 1, 2`,
    );
    const fold = (id: string) => (client.foldsNames ? id.toLowerCase() : id);
    const memberFor = (id: TableId) => members.find((member) => fold(member) === fold(idOf(id)));
    const children = new Map<string, TableId>();
    for (const [schema = "", name = "", home = "", parent = ""] of rows.map((row) => row.map(String))) {
      if (memberFor({ schema: home, name: parent })) children.set(idOf({ schema, name }), { schema, name });
    }
    const keys: ForeignKey[] = [];
    for (const child of children.values()) {
      for (const key of (await createTextOf(client, child)).foreignKeys) {
        const member = memberFor(key.parent);
        if (!member) continue;
        keys.push({
          id: `${idOf(child)} ${key.name}`,
          name: key.name,
          child: await endOf(child),
          parent: { ...(await endOf(key.parent)), members: [member] },
          columns: key.columns.map((name, at) => ({
            child: name,
            parent: key.parentColumns[at] ?? "",
            resetOnDelete: true,
          })),
          onDelete: ACTIONS[key.onDelete] ?? "none",
          onUpdate: ACTIONS[key.onUpdate] ?? "none",
          waits: false,
        });
      }
    }
    return keys;
  }

  /** Why this user may not see all the foreign keys to these tables, and what to do. */
  async function unseenOf(tables: Listed[], direct: boolean): Promise<string | undefined> {
    for (const table of tables.filter(({ hasTransactions }) => hasTransactions)) {
      const grant = await rights.toSeeAll(table.schema);
      if (grant) return `this user may not see every foreign key to the table. Run ${grant}`;
      const everywhere = noHiddenKeys ? undefined : await rights.toSeeServer();
      if (!everywhere || (await provesNoneHidden(client, table, direct, referencesTo))) continue;
      return (
        `this user may not see the foreign keys of other databases. Run ${everywhere}, which shows no rows; ` +
        "or, if none of them refers to this one, set no_hidden_foreign_keys: true in connection.settings"
      );
    }
    return undefined;
  }

  const parts: References = {
    referencesTo,
    async idsOf(tables) {
      const ids = [];
      for (const name of tables) ids.push(await findTable(client, name).then((found) => found && idOf(found)));
      return ids;
    },
    async storageOf(table) {
      const { found, tables } = await under(table);
      const [first] = tables;
      const unseen = await unseenOf(tables, !found?.isView);
      const indexes: Index[] = [];
      for (const each of unseen ? tables : []) indexes.push(...(await createTextOf(client, each)).indexes);
      return {
        members: tables.map(idOf),
        isView: found?.isView ?? false,
        base: found?.isView && first && tables.length === 1 ? sqlOf(first) : undefined,
        unseen,
        referable: indexes.flatMap(({ columns }) => columns),
      };
    },
  };

  return {
    ...parts,

    async lacksTransactions(name: string): Promise<boolean> {
      const found = await findTable(client, name);
      return found !== undefined && areLoose((await tablesUnder(client, found)).tables);
    },

    async requireUndoable(table: Table, inSteps: boolean): Promise<void> {
      const { tables, hidden } = await under(table);
      if (hidden) {
        const fault = `this user may not see what lies under the view ${hidden.schema}.${hidden.name}`;
        const grant = rights.grant(["SHOW VIEW", "REFERENCES"], { schema: hidden.schema });
        throw new DatabaseError("DATABASE_REFUSED", `${fault}. Run ${grant}; or name the table.`);
      }
      const loose = tables.find(({ hasTransactions }) => !hasTransactions);
      if (!loose || (inSteps && areLoose(tables))) return;
      const fault = `${loose.engine} has no transactions, so it can't be written as one with other tables, or without a key`;
      const advice = `Run ALTER TABLE ${sqlOf(loose)} ENGINE = InnoDB; or give that table a pipeline of its own, with a key`;
      throw new DatabaseError("DATABASE_REFUSED", `${fault}. ${advice}.`);
    },

    async interceptors(table: Table): Promise<Interceptor[]> {
      const { found, tables } = await under(table);
      const interceptors: Interceptor[] = found?.isView
        ? [{ label: `the view ${quoted(found.name)}`, on: WRITES }]
        : [];
      for (const each of tables) {
        for (const [name, event] of await triggersOf(client, each))
          interceptors.push({
            label: `the trigger ${quoted(name ?? "")}`,
            on: WRITES.filter((on) => event?.includes(on)),
          });
        if (!(await rights.holds("TRIGGER", each)))
          interceptors.push({ label: "a trigger that this user may not see", on: WRITES });
      }
      return interceptors;
    },
  };
}
