import { codeOf, RowtrailError, tableNameParts } from "../../base/index.js";
import { named } from "../database/columns.js";
import type { Table } from "../database/relations.js";
import { BROKEN, type Constraints, columnsOfRule, OUR_NAME, type Rule } from "../database/rules.js";
import { causeOf } from "../database/sessions.js";
import type { Ask } from "./ask.js";
import type { Client } from "./client.js";
import { quote } from "./dialect.js";

const PRESENT = `
  SELECT conname, conrelid, nullif(confrelid, 0), format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
  FROM pg_constraint WHERE conname LIKE 'rowtrail%'
  UNION ALL
  SELECT c.relname, i.indrelid, NULL, format('DROP INDEX %s', c.oid::regclass)
  FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
  WHERE c.relname LIKE 'rowtrail%' AND c.relname NOT IN (SELECT conname FROM pg_constraint WHERE contype = 'u')`;

const UNIQUES = `
  SELECT json_agg(json_build_object('name', a.attname, 'linked', EXISTS (SELECT FROM pg_constraint f WHERE f.contype = 'f'
    AND (f.conrelid = a.attrelid AND a.attnum = ANY (f.conkey) OR f.confrelid = a.attrelid AND a.attnum = ANY (f.confkey)))))
  FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND (a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])
    OR i.indexprs IS NOT NULL AND a.attnum IN (SELECT refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass
      AND objid = i.indexrelid AND refobjid = i.indrelid) AND strpos(pg_get_expr(i.indexprs, i.indrelid), a.attname) > 0)
  WHERE i.indrelid = $1::text::regclass AND i.indisunique AND i.indimmediate GROUP BY i.indexrelid`;

export async function attempt(ask: Ask, work: () => Promise<void>): Promise<RowtrailError | undefined> {
  await ask("SAVEPOINT attempt");
  try {
    await work();
  } catch (error) {
    if (!(error instanceof RowtrailError) || error.transient) throw error;
    await ask("ROLLBACK TO attempt").catch(() => Promise.reject(error));
    await ask("RELEASE attempt");
    return error;
  }
  await ask("RELEASE attempt");
  return undefined;
}

function statementFor(table: Table, name: string, rule: Rule, parent = table): string {
  const column = (given: string, of = table) => quote(named(of.columns, given)?.name ?? given);
  const list = columnsOfRule(rule)
    .map((each) => column(each))
    .join(", ");
  const add = `ALTER TABLE ${table.sql} ADD CONSTRAINT ${name}`;
  switch (rule.kind) {
    case "key":
      return `ALTER TABLE ${table.sql} ADD PRIMARY KEY (${list})`;
    case "required":
      return `${add} CHECK (${list} IS NOT NULL)`;
    case "check":
      return `${add} CHECK (${rule.expression})`;
    case "link": {
      // The source's cascades arrive as changes. Deferred, it lets a delivery write in any order.
      const referred = rule.parentColumns.map((each) => column(each, parent)).join(", ");
      return `${add} FOREIGN KEY (${list}) REFERENCES ${parent.sql} (${referred}) DEFERRABLE`;
    }
  }
  const create = `CREATE ${rule.kind === "unique" ? "UNIQUE " : ""}INDEX ${name} ON ${table.sql}`;
  if (rule.native) return `${create} ${rule.native}`;
  const included = rule.included.length > 0 ? ` INCLUDE (${rule.included.map((each) => column(each)).join(", ")})` : "";
  // Deferred, it lets rows swap values. No foreign key can refer to such a constraint.
  const nulls = rule.oneNull ? "NULLS NOT DISTINCT " : "";
  if (rule.kind === "unique")
    return `${add} UNIQUE ${nulls}(${list})${included}${rule.referenced ? "" : " DEFERRABLE"}`;
  const sorted = rule.columns.map((each) => `${column(each.name)}${each.descending ? " DESC" : ""}`);
  return `${create} (${sorted.join(", ")})${included}`;
}

export function constraints(client: Client): Constraints {
  const { ask } = client;
  return {
    async missingSchema(table) {
      const given = tableNameParts(table).at(-2);
      if (!given) return undefined;
      const folded = given.quoted ? given.text : given.text.toLowerCase();
      const [found] = await ask("SELECT 1 FROM pg_namespace WHERE nspname IN ($1, $2)", given.text, folded);
      if (found) return undefined;
      const [[allowed] = []] = await ask("SELECT has_database_privilege(current_database(), 'CREATE')");
      // Without the right, naming the table says what to run.
      return allowed === "t"
        ? { create: async () => void (await ask(`CREATE SCHEMA ${quote(given.text)}`)) }
        : undefined;
    },
    ourConstraints: async () =>
      (await ask(PRESENT))
        .map(([name, table, parent, drop]) => ({
          name: name ?? "",
          table: table ?? "",
          parent: parent ?? undefined,
          drop: drop ?? "",
        }))
        .filter(({ name }) => OUR_NAME.exec(name)?.[0] === name),
    async addConstraint(table, name, rule, parent) {
      const error = await attempt(ask, async () => void (await ask(statementFor(table, name, rule, parent))));
      // What the server says of a row may hold its values.
      return error && (/^2[23]/.test(codeOf(error.cause) ?? "") ? BROKEN : causeOf(error.cause ?? error));
    },
    async dropPrimaryKey(table) {
      const primary = "SELECT conname FROM pg_constraint WHERE conrelid = $1::text::regclass AND contype = 'p'";
      for (const [name] of await ask(primary, table.sql))
        await ask(`ALTER TABLE ${table.sql} DROP CONSTRAINT ${quote(name ?? "")}`);
    },
    uniquesOf: async (table) => (await ask(UNIQUES, table.sql)).map(([json]) => JSON.parse(json ?? "")),
    setNullable: (table, { name }, nullable) =>
      `ALTER TABLE ${table.sql} ALTER COLUMN ${quote(name)} ${nullable ? "DROP" : "SET"} NOT NULL`,
  };
}
