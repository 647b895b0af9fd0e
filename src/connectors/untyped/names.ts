import { counted, RowtrailError } from "../../base/index.js";
import type { DeclaredType } from "../../config/index.js";
import { type Column, MAX_COLUMNS, namesOf } from "../../rows/index.js";
import type { ReadOptions } from "../types.js";
import type { Conventions, Spelling } from "./conventions.js";

/** The line end that a column's file had when it was first read, and the one inside its cells. */
export type LineBreaks = { file: string; cells?: string };

/** A column, with what its read found out for the next one, which gets it as `previous`. No snapshot keeps that. */
export interface NotedColumn extends Column, Pick<Conventions, "decimal" | "dateOrder">, Spelling {
  /** Some records lack it. */
  sparse?: boolean;
  /** It is a list, since its XML element has come several times in a row. */
  repeats?: boolean;
  /** Its type was inferred from cells as people and spreadsheets write them, which state none, as JSON would. */
  fromCells?: boolean;
  lineBreaks?: LineBreaks;
}

export type Expectations = Pick<ReadOptions, "declared" | "dated" | "key"> & { previous: readonly NotedColumn[] };

export function foldName(name: string): string {
  return name.trim().normalize("NFC").toLowerCase();
}

export function knownNames({ declared, previous, key }: Expectations): string[] {
  return [...new Set([...key, ...declared.keys(), ...namesOf(previous)])];
}

/** Spells names as the configuration or the last snapshot does, where only case or padding differs. */
export function respell(names: readonly string[], known: readonly string[]): string[] {
  const folded = names.map(foldName);
  const unclaimed = known.filter((name) => !names.includes(name));
  return names.map((name) => {
    const fold = foldName(name);
    if (known.includes(name) || folded.indexOf(fold) !== folded.lastIndexOf(fold)) return name;
    return unclaimed.find((candidate) => foldName(candidate) === fold) ?? name;
  });
}

export function checkColumnCount(count: number): void {
  if (count <= MAX_COLUMNS) return;
  throw new RowtrailError(
    "TOO_MANY_COLUMNS",
    `there are more than the limit of ${counted(MAX_COLUMNS, "column")}. Check that this is a table, or split it.`,
  );
}

/** What is known of a column before its values are seen. */
export interface Expected {
  declared: DeclaredType | undefined;
  dated: boolean;
  previous: NotedColumn | undefined;
  key: boolean;
}

export function expectedOf(name: string, { declared, dated = [], previous, key }: Expectations): Expected {
  return {
    declared: declared.get(name),
    dated: dated.includes(name),
    previous: previous.find((column) => column.name === name),
    key: key.length > 0 ? key.includes(name) : foldName(name) === "id",
  };
}
