// A column's name may be longer than a database takes, as a survey's question is.
import { hash } from "node:crypto";
import type { System } from "./capacity.js";

const LIMITS = {
  postgresql: { most: 63, sizeOf: (text: string) => Buffer.byteLength(text) },
  mysql: { most: 64, sizeOf: (text: string) => text.length },
  sqlserver: { most: 128, sizeOf: (text: string) => text.length },
};
const DIGEST_LENGTH = 8;

function start(system: System, name: string, spare: number): string {
  const { most, sizeOf } = LIMITS[system];
  let kept = "";
  for (const character of name) {
    if (sizeOf(kept + character) > most - spare) break;
    kept += character;
  }
  return kept;
}

/** The name of a column that is created. It depends on no other column, and a digest tells like beginnings apart. */
export function shortName(system: System, name: string): string {
  const { most, sizeOf } = LIMITS[system];
  if (sizeOf(name) <= most) return name;
  return `${start(system, name, DIGEST_LENGTH + 1).trimEnd()}_${hash("sha256", name).slice(0, DIGEST_LENGTH)}`;
}

/** What a table may call a column: our short names, and then what Postgres leaves of a long one in a user's own SQL. */
export function shortNames(name: string): string[] {
  if (Buffer.byteLength(name) <= LIMITS.postgresql.most) return [];
  return [
    shortName("postgresql", name),
    shortName("sqlserver", name),
    shortName("mysql", name),
    start("postgresql", name, 0),
  ];
}
