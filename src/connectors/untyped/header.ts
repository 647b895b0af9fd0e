import { within } from "../../base/index.js";
import type { Row } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import { readMoment } from "./moments.js";
import { checkColumnCount, type Expectations, foldName, knownNames, respell } from "./names.js";
import { readUnderEitherMark } from "./numbers.js";

/** How many rows from the top are looked at to find the header. */
export const SAMPLE_ROWS = 100;

export interface Header {
  index: number;
  /** How many of its names the configuration or the last snapshot has. */
  matches: number;
  /** Rows were passed over, and this one looks like data all the same. */
  doubtful: boolean;
}

const filled = (row: Row): string[] => row.filter((cell): cell is string => Boolean(cell?.trim()));

function hasValues(row: Row): boolean {
  return filled(row).some((cell) => readUnderEitherMark(cell) ?? readMoment(cell, {}));
}

function commonest(numbers: readonly number[]): number {
  const counts = new Map<number, number>();
  for (const number of numbers) counts.set(number, (counts.get(number) ?? 0) + 1);
  return [...counts].sort(([a, ofA], [b, ofB]) => ofB - ofA || b - a)[0]?.[0] ?? 0;
}

function byShape(rows: readonly Row[]): Header {
  const width = commonest(rows.map((row) => row.length).filter((length) => length > 1));
  const span = Math.max(1, ...rows.filter((row) => row.length === width).map((row) => filled(row).length));
  const isTitle = (row: Row) => {
    const count = filled(row).length;
    return count < span && (count <= span / 2 || hasValues(row));
  };
  const index = Math.max(
    0,
    rows.findIndex((row) => !isTitle(row)),
  );
  return { index, matches: 0, doubtful: index > 0 && hasValues(rows[index] ?? []) };
}

/** The header among a table's first rows, none of them empty: the row with the names we expect, or the first full one. */
export function findHeader(rows: readonly Row[], expectations: Expectations): Header {
  const known = knownNames(expectations);
  const wanted = (known.length > 0 ? known : ["id"]).map(foldName);
  const shaped = byShape(rows);
  const scores = rows.map((row, index) => {
    const names = new Set(row.flatMap((cell) => (cell === null ? [] : foldName(cell))));
    const matches = wanted.filter((name) => names.has(name)).length;
    // Inside what looks like the table, one loose match is a value, such as ID for Idaho.
    const loose = matches === 1 && index > shaped.index && !row.some((cell) => cell !== null && known.includes(cell));
    return loose ? 0 : matches;
  });
  const matches = Math.max(0, ...scores);
  if (matches === 0) return shaped;
  const first = scores.indexOf(matches);
  // A title may share a name with the header, unless it has every name and nothing else.
  const complete = matches === wanted.length && matches > 1 && matches === rows[first]?.length;
  return { index: !complete && scores[shaped.index] === matches ? shaped.index : first, matches, doubtful: false };
}

export function doubtfulHeader(place: string, setting: string): Error {
  return badFile(
    `${place} looks like data, and no full header comes before it. Set ${setting} to the header's number.`,
  );
}

/** The columns' names. One that the header leaves blank is named by its position, and a second `note` is `note_2`. */
export function headerNames(cells: Row, place: string, expectations: Expectations): string[] {
  try {
    checkColumnCount(cells.length);
  } catch (error) {
    throw within(place, error);
  }
  const known = knownNames(expectations);
  const written = cells.map((cell, index) =>
    cell !== null && known.includes(cell) ? cell : cell?.trim() || `column_${index + 1}`,
  );
  const taken = new Set(written);
  const distinct = written.map((name, index) => {
    if (written.indexOf(name) === index) return name;
    let number = 2;
    while (taken.has(`${name}_${number}`)) number++;
    taken.add(`${name}_${number}`);
    return `${name}_${number}`;
  });
  return respell(distinct, known);
}

/** Whether a row repeats the header, as happens when files are joined. */
export function repeatsHeader(names: readonly (string | null)[], cells: Row): boolean {
  return names.length > 1 && names.every((name, index) => foldName(cells[index] ?? "") === foldName(name ?? ""));
}
