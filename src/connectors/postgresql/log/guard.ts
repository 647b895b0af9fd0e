// A published table that loses its replica identity refuses updates and deletes. So it must leave the publication at once.

import type { Ask } from "../ask.js";
import { literal } from "../connect.js";
import { HAS_IDENTITY } from "./catalog.js";

const endangered = (name: string) => `
SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname)
FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid JOIN pg_class c ON c.oid = r.prrelid
WHERE p.pubname = ${literal(name)} AND NOT ${HAS_IDENTITY}`;

export async function endangeredTables(ask: Ask, name: string): Promise<string[]> {
  return (await ask(endangered(name))).map(([table]) => table ?? "");
}

/** The commands that can take a key away, by themselves or with CASCADE. */
const COMMANDS = ["INDEX", "TYPE", "DOMAIN", "COLLATION", "EXTENSION", "FUNCTION", "SCHEMA", "OWNED"]
  .map((kind) => `'DROP ${kind}'`)
  .concat("'ALTER TABLE'");

/** They take the table out in the very transaction that drops its key. Only a superuser may make an event trigger. */
export function guardStatements(name: string): string[] {
  const body = `
    DECLARE lost text;
    BEGIN
      FOR lost IN ${endangered(name)} LOOP
        EXECUTE 'ALTER PUBLICATION ${name} DROP TABLE ONLY ' || lost;
      END LOOP;
    EXCEPTION WHEN OTHERS THEN
      RAISE WARNING 'Rowtrail could not take a table out of the publication ${name}: %', SQLERRM;
    END`;
  // Whoever owned the schema could replace a function that runs with our rights, so an existing one is never used.
  return [
    ...dropStatements(name),
    `CREATE SCHEMA ${name}`,
    `CREATE FUNCTION ${name}.guard() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
     SET search_path = pg_catalog, pg_temp SET jit = off AS ${literal(body)}`,
    `CREATE EVENT TRIGGER ${name} ON ddl_command_end WHEN TAG IN (${COMMANDS}) EXECUTE FUNCTION ${name}.guard()`,
    `ALTER EVENT TRIGGER ${name} ENABLE ALWAYS`,
  ];
}

const dropStatements = (name: string) => [
  `DROP EVENT TRIGGER IF EXISTS ${name}`,
  `DROP FUNCTION IF EXISTS ${name}.guard()`,
  `DROP SCHEMA IF EXISTS ${name}`,
];

export async function createGuard(ask: Ask, name: string): Promise<void> {
  for (const statement of guardStatements(name)) await ask(statement);
}

export async function dropGuard(ask: Ask, name: string): Promise<void> {
  for (const statement of dropStatements(name)) await ask(statement);
}
