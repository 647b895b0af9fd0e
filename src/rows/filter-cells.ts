// A filter's tests of one cell, exact by its column's type.
import { quote, RowtrailError } from "../base/index.js";
import { exactForm } from "./canonical.js";
import { type Cell, type Column, type ColumnType, isNumeric } from "./columns.js";
import { byCodePoint, canonicalJson, ExactNumber, type Json, stringifyJson, tryJson } from "./json.js";
import { utcClock } from "./times.js";
import { fits, parseValue } from "./values.js";

export const OPERATORS = ["eq", "in", "lt", "lte", "gt", "gte", "contains", "startsWith", "isNull"] as const;

export type Order = "lt" | "lte" | "gt" | "gte";

export type CellTest =
  /** `values` are in their exact forms. `texts` are for cells that don't fit the type. */
  | { test: "in"; values: ReadonlySet<string>; texts: ReadonlySet<string> }
  /** The value fits the type. */
  | { test: Order; value: string }
  /** The text is folded. With `start`, the cell must begin with that, in its own case. */
  | { test: "contains"; text: string; start?: string }
  | { test: "isNull"; is: boolean };

export function badFilter(message: string): RowtrailError {
  return new RowtrailError("BAD_FILTER", message);
}

const isOne = (text: string) => [...text].length === 1;

function foldCharacter(character: string): string {
  const lower = isOne(character.toLowerCase()) ? character.toLowerCase() : character;
  return isOne(lower.toUpperCase()) ? lower.toUpperCase() : lower;
}

/** Text without its case, character by character, so that no locale and no neighbour has a say. */
export function foldCase(text: string): string {
  return /^[\0-\x7f]*$/.test(text) ? text.toUpperCase() : Array.from(text, foldCharacter).join("");
}

const ENDLESS = new Map([
  ["infinity", 1],
  ["-infinity", -1],
]);

/** What Postgres has beyond a type's values, each with the side that it lies on. */
export const BEYOND: Partial<Record<ColumnType, ReadonlyMap<string, number>>> = {
  date: ENDLESS,
  timestamp: ENDLESS,
  timestamptz: ENDLESS,
  time: new Map([["24:00:00", 1]]),
  decimal: new Map([
    ["Infinity", 1],
    ["-Infinity", -1],
    ["NaN", Number.NaN],
  ]),
};

function misfit({ name, type }: Column, operand: Json): RowtrailError {
  const text = typeof operand === "string" ? operand : stringifyJson(operand);
  return badFilter(
    `The column ${quote(name)} has the type ${type}, which ${quote(text)} isn't. Give a value of that type.`,
  );
}

function textOf(column: Column, operand: Json): string {
  if (typeof operand === "object" && !(operand instanceof ExactNumber)) throw misfit(column, operand);
  return String(operand);
}

function oneOf(column: Column, operands: readonly Json[]): CellTest {
  const { type, inferred } = column;
  const [values, texts] = [new Set<string>(), new Set<string>()];
  for (const operand of operands) {
    if (type === "json") {
      values.add(canonicalJson(operand));
      if (typeof operand !== "string") continue;
      // On a command line, an object or a list can only be written as text.
      const written = tryJson(operand);
      if (written === undefined) texts.add(operand);
      else if (/^\s*[[{]/.test(operand)) values.add(canonicalJson(written));
      continue;
    }
    const text = textOf(column, operand);
    const isOdd = (inferred === true || BEYOND[type]?.has(text) === true) && !fits(type, text);
    // An inferred type claims nothing about text that doesn't fit it: "007" is not 7.
    const value = isOdd && isNumeric(type) && typeof operand === "string" ? undefined : parseValue(type, text);
    if (value !== undefined) values.add(exactForm(type, value));
    else if (!isOdd) throw misfit(column, operand);
    if (isOdd) texts.add(text);
  }
  return { test: "in", values, texts };
}

export function cellTests(column: Column, operator: (typeof OPERATORS)[number], operand: Json): CellTest {
  const { name, type } = column;
  if (operand === null || (operator === "in" && Array.isArray(operand) && operand.includes(null))) {
    throw badFilter(`The test of ${quote(name)} has null for a value. Find NULLs with isNull, or "is null".`);
  }
  const takes = (what: string) => badFilter(`Give \`${operator}\` ${what}.`);
  switch (operator) {
    case "eq":
      return oneOf(column, [operand]);
    case "in":
      if (!Array.isArray(operand)) throw takes("a list of values");
      return oneOf(column, operand);
    case "isNull":
      if (typeof operand !== "boolean") throw takes("true or false");
      return { test: operator, is: operand };
    case "contains":
      if (typeof operand !== "string") throw takes("text");
      return { test: operator, text: foldCase(operand) };
    case "startsWith":
      if (typeof operand !== "string") throw takes("text");
      return { test: "contains", text: foldCase(operand), start: operand };
    default: {
      if (type === "json" || type === "binary")
        throw badFilter(`The column ${quote(name)} has the type ${type}, which has no order. Test it for equality.`);
      const value = parseValue(type, textOf(column, operand));
      if (value === undefined) throw misfit(column, operand);
      return { test: operator, value };
    }
  }
}

/** Of plain decimals in their shortest forms. */
function compareDecimals(a: string, b: string): number {
  const [negative, other] = [a[0] === "-", b[0] === "-"];
  if (negative !== other) return negative ? -1 : 1;
  const order = `${a}.`.indexOf(".") - `${b}.`.indexOf(".") || byCodePoint(a, b);
  return negative ? -order : order;
}

/** The year 10000, which an offset can reach, is written with a sign. */
const clockOf = (moment: string) => utcClock(moment).replace(/^\+/, "~");

/** Of two cells that fit a type. NaN if they have no order. */
export function compareCells(type: ColumnType, a: string, b: string): number {
  if (type === "float") return Number(a) === Number(b) ? 0 : Number(a) - Number(b);
  if (type === "timestamptz") return byCodePoint(clockOf(a), clockOf(b));
  return (isNumeric(type) ? compareDecimals : byCodePoint)(exactForm(type, a), exactForm(type, b));
}

/** There is no third answer: NULL fails every test but `isNull`, and a cell that doesn't fit its type has no order, unless it is infinite. */
export function cellPasses(test: CellTest, type: ColumnType, cell: Cell): boolean {
  if (test.test === "isNull") return test.is === (cell === null);
  if (cell === null) return false;
  if (test.test === "contains")
    return test.start === undefined ? foldCase(cell).includes(test.text) : cell.startsWith(test.start);
  if (test.test === "in") return fits(type, cell) ? test.values.has(exactForm(type, cell)) : test.texts.has(cell);
  const order = fits(type, cell) ? compareCells(type, cell, test.value) : (BEYOND[type]?.get(cell) ?? Number.NaN);
  return order === 0 ? test.test.endsWith("e") : test.test.startsWith("l") ? order < 0 : order > 0;
}
