import { hash } from "node:crypto";
import { type JsonObject, stringifyJson } from "../../rows/index.js";
import { memberAt } from "./paths.js";

function keyOf(row: JsonObject, key: readonly string[]): unknown[] | undefined {
  const values = (key.length > 0 ? key : ["id"]).map((name) => memberAt(row, name));
  return values.every((value) => value != null) ? values : undefined;
}

/** By key where the rows have it, so that a time of reading in each row can't make a repeated page look new. */
export function fingerprint(rows: JsonObject[], key: readonly string[]): string {
  return hash("sha256", stringifyJson(rows.map((row) => keyOf(row, key) ?? row)), "base64");
}

/** The rows of a read so far. A row that was edited since is known by its key. */
export function rowsSeen(key: readonly string[]) {
  // Hashes as numbers take little memory, and one Set holds only 16 million.
  const sets = Array.from({ length: 256 }, () => new Set<number>());
  // A transformer may be what makes the key unique.
  let isKeyUnique = true;

  function placeOf(value: unknown): [Set<number> | undefined, number] {
    const digest = hash("sha256", stringifyJson(value));
    return [sets[Number.parseInt(digest.slice(0, 2), 16)], Number.parseInt(digest.slice(2, 15), 16)];
  }

  return {
    has(row: JsonObject): boolean {
      const [set, number] = placeOf((isKeyUnique && keyOf(row, key)) || row);
      return set?.has(number) === true;
    },
    add(rows: JsonObject[]): void {
      const keys = rows.map((row) => keyOf(row, key)).filter((values) => values !== undefined);
      isKeyUnique &&= new Set(keys.map((values) => stringifyJson(values))).size === keys.length;
      for (const [set, number] of [...rows, ...keys].map(placeOf)) set?.add(number);
    },
    clear: () => void sets.splice(0),
  };
}
