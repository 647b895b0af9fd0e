import { type NamePart, tableNameParts } from "../base/index.js";
import type { TableName, TablePattern } from "./types.js";

/** `*`, `sales.*`, `!tmp_*` or `"Order Lines"`. Undefined if it isn't one. */
export function parsePattern(text: string): TablePattern | undefined {
  const excludes = text.startsWith("!");
  try {
    const [name, schema, database] = tableNameParts(text.slice(Number(excludes))).reverse();
    return name && !database ? { text, excludes, schema, name } : undefined;
  } catch {
    return undefined;
  }
}

/** A quoted part stands for just that name. A bare one ignores case, and its `*` stands for any text. */
export function matchesPart({ text, quoted }: NamePart, given: string): boolean {
  if (quoted) return text === given;
  const name = given.toLowerCase();
  const [first = "", ...pieces] = text.toLowerCase().split("*");
  const last = pieces.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first)) return false;
  let at = first.length;
  for (const piece of pieces) {
    const found = name.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return name.slice(at).endsWith(last);
}

export function matchesTable({ schema, name }: TablePattern, table: TableName): boolean {
  return matchesPart(name, table.name) && (schema ? matchesPart(schema, table.schema) : table.inDefaultSchema);
}

export function namesOneTable({ schema, name }: TablePattern): boolean {
  return [schema, name].every((part) => !part || part.quoted || !part.text.includes("*"));
}

/** Order doesn't matter: an exclusion beats a pattern, and a table's own name beats an exclusion with `*`. */
export function selectsTable(patterns: readonly TablePattern[], table: TableName): boolean {
  const matching = patterns.filter((pattern) => matchesTable(pattern, table));
  const deciding = matching.some(namesOneTable) ? matching.filter(namesOneTable) : matching;
  return deciding.length > 0 && !deciding.some(({ excludes }) => excludes);
}
