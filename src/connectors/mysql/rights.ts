// What this user may do, by SHOW GRANTS: the catalog leaves out the rights that come from roles.
import { DatabaseError } from "../database/sessions.js";
import type { Client } from "./client.js";
import { numberOf } from "./errors.js";
import { NAME, quote, unquoted } from "./names.js";

/** A table, or else all of a database. */
export interface Place {
  schema: string;
  name?: string;
}

const GRANT = new RegExp(`^(GRANT|REVOKE) (.+?) ON (\\*|${NAME})\\.(\\*|${NAME}) (?:TO|FROM) `, "s");
/** No database has this name. */
const EVERY_DATABASE = "";
const WITHOUT_GRANT_TABLES = 1290;
/** With any of these on a whole database, the catalog shows all its tables and their foreign keys. */
const SHOWING = ["SELECT", "INSERT", "UPDATE", "DELETE", "REFERENCES"];

/** A grant on a database may name it by a pattern of LIKE. */
function isLike(name: string, pattern: string): boolean {
  const source = pattern.replace(/\\?./gs, (part) =>
    part === "%" ? ".*" : part === "_" ? "." : part.slice(-1).replace(/[\\^$.*+?()[\]{}|]/, "\\$&"),
  );
  return new RegExp(`^${source}$`, "s").test(name);
}

export function rightsOf(client: Client) {
  const fold = (name: string) => (client.foldsNames ? name.toLowerCase() : name);
  const at = client.user.lastIndexOf("@");
  const user = [client.user.slice(0, at), client.user.slice(at + 1)]
    .map((part) => `'${part.replaceAll("'", "''")}'`)
    .join("@");
  let lines: Promise<string[]> | undefined;

  function granted(): Promise<string[]> {
    lines ??= client.ask("SHOW GRANTS").then(
      (rows) => rows.map(([line]) => line ?? ""),
      (error) =>
        numberOf(error) === WITHOUT_GRANT_TABLES ? ["GRANT ALL PRIVILEGES ON *.* TO "] : Promise.reject(error),
    );
    return lines;
  }

  async function holds(right: string, { schema, name }: Place): Promise<boolean> {
    const found = (await granted()).flatMap((line) => {
      const [, verb, list = "", database = "", table = ""] = GRANT.exec(line) ?? [];
      // A right on some columns counts. The server says if it doesn't reach.
      const rights = list.replace(new RegExp(` \\((?:${NAME}|[^)])*\\)`, "g"), "").split(/, ?/);
      if (!rights.includes(right) && !rights.includes("ALL PRIVILEGES")) return [];
      if (database === "*") return "everywhere";
      if (schema === EVERY_DATABASE) return verb === "REVOKE" ? verb : [];
      const [home, own] = [fold(unquoted(database)), fold(schema)];
      if (table === "*") return home === own || isLike(own, home) ? (verb ?? []) : [];
      return home === own && name !== undefined && fold(unquoted(table)) === fold(name) ? (verb ?? []) : [];
    });
    return found.includes("GRANT") || (found.includes("everywhere") && !found.includes("REVOKE"));
  }

  async function lacking(rights: string[], place: Place): Promise<string[]> {
    const held = await Promise.all(rights.map((right) => holds(right, place)));
    return rights.filter((_right, position) => !held[position]);
  }

  const grant = (rights: string[], { schema, name }: Place) =>
    `GRANT ${rights.join(", ")} ON ${schema === EVERY_DATABASE ? "*" : quote(schema)}.${name === undefined ? "*" : quote(name)} TO ${user}`;

  /** Undefined if the catalog shows this user all of a database, and else the statement that makes it. */
  async function toSeeAll(schema: string): Promise<string | undefined> {
    const missing = await lacking(SHOWING, { schema });
    return missing.length === SHOWING.length ? grant(["REFERENCES"], { schema }) : undefined;
  }

  return {
    holds,
    grant,
    toSeeAll,
    toSeeServer: () => toSeeAll(EVERY_DATABASE),
    /** The error ends with the statements that grant what is missing. */
    async require(fault: string, ...wanted: [rights: string[], place: Place][]): Promise<void> {
      const grants: string[] = [];
      for (const [rights, place] of wanted) {
        const missing = await lacking(rights, place);
        if (missing.length > 0) grants.push(grant(missing, place));
      }
      if (grants.length > 0) throw new DatabaseError("DATABASE_REFUSED", `${fault}. Run ${grants.join("; ")}.`);
    },
  };
}

export type Rights = ReturnType<typeof rightsOf>;
