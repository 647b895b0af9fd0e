// Temporary tables have two faults here. Giving one an index commits, and MySQL can't open one twice in a statement.
import type { Row } from "../../rows/index.js";
import type { Client } from "./client.js";
import { parseCreateText } from "./create-text.js";
import { indexOn } from "./indexes.js";

const TEMPORARY = /\browtrail_\w+_temporary\b/g;

export function temporariesOf({ ask, mariadb, needsKeys }: Client) {
  /** For each, the lists of columns that it has an index on. */
  const made = new Map<string, Set<string>>();
  /** The copies of each that still equal it. */
  const copies = new Map<string, Set<string>>();

  /** Without a name, any may have been. */
  function written(name?: string): void {
    if (name === undefined) copies.clear();
    else copies.delete(name);
  }

  async function copy(name: string, to: string): Promise<void> {
    await ask(`DROP TEMPORARY TABLE IF EXISTS ${to}`);
    await ask(`CREATE TEMPORARY TABLE ${to} LIKE ${name}`);
    await ask(`INSERT INTO ${to} SELECT * FROM ${name}`);
  }

  return {
    written,

    /** Replaces one of the same name. `indexed` are the columns of an index that the statement has. */
    async create(sql: string, indexed: string[] = []): Promise<Row[]> {
      const [name = ""] = sql.match(TEMPORARY) ?? [];
      if (made.has(name)) await ask(`DROP TEMPORARY TABLE ${name}`);
      made.set(name, new Set([indexed.join()]));
      written(name);
      return ask(needsKeys ? sql.replace("(", "(rowtrail_row bigint AUTO_INCREMENT PRIMARY KEY INVISIBLE, ") : sql);
    },

    /** Makes the table again, with the index. */
    async index(name: string, columns: string[]): Promise<void> {
      if (made.get(name)?.has(columns.join())) return;
      made.get(name)?.add(columns.join());
      const text = (await ask(`SHOW CREATE TABLE ${name}`))[0]?.[1] ?? "";
      const types = parseCreateText(text, { schema: "" }).columns;
      const index = indexOn(columns.map((column) => ({ name: column, type: types.get(column)?.type ?? "" })));
      if (!index) return;
      await copy(name, "rowtrail_spare");
      await ask(`DROP TEMPORARY TABLE ${name}`);
      await ask(text.replace("(", `(${index}, `));
      await ask(`INSERT INTO ${name} SELECT * FROM rowtrail_spare`);
      written(name);
    },

    /** The statement, with a copy in place of each later mention of a temporary table. One that is written comes first. */
    async openOnce(sql: string): Promise<string> {
      if (mariadb) return sql;
      const mentions = new Map<string, number>();
      const needed: [name: string, to: string][] = [];
      const text = sql.replace(TEMPORARY, (name) => {
        const count = (mentions.get(name) ?? 0) + 1;
        mentions.set(name, count);
        if (count === 1 || !made.has(name)) return name;
        needed.push([name, `${name}_${count}`]);
        return `${name}_${count}`;
      });
      for (const [name, to] of needed) {
        const equal = copies.get(name) ?? new Set();
        if (!equal.has(to)) await copy(name, to);
        copies.set(name, equal.add(to));
      }
      return text;
    },
  };
}
