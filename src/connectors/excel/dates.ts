import { type ColumnType, isDate, isTime, isTimestamp } from "../../rows/index.js";
import { mapParts, type Parts } from "../files/parts.js";
import { type Expectations, expectedOf } from "../untyped/names.js";
import type { Body } from "./body.js";
import { asMoment, type SheetCell } from "./formats.js";
import type { SheetRow } from "./rows.js";

// A date is a number with a format, and a cell that is pasted or added later often lacks the format.

/** What the cells of a column say about its plain numbers. */
interface DateClues {
  dates: number;
  times: number;
  /** Numbers that would be a date, and those that would be a time of day. */
  days: number;
  fractions: number;
  others: number;
  /** The years of the dates, and of the numbers as dates. */
  years: Set<number>;
  dayYears: Set<number>;
}

type Lost = "date" | "time";

function noClues(): DateClues {
  return { dates: 0, times: 0, days: 0, fractions: 0, others: 0, years: new Set(), dayYears: new Set() };
}

/** The cell as it would be with its format. A date has five digits, from 1927 to 2119: 2024 is no day in 1905. */
function formatted(cell: SheetCell, lost: Lost, from1904: boolean): SheetCell {
  if (cell === null || typeof cell === "string") return cell;
  const days = Number(cell.number);
  const likely = lost === "date" ? days >= 10_000 && days < 80_000 : days >= 0 && days < 1;
  return (likely && asMoment(days, lost, from1904)) || cell;
}

function addClue(clues: DateClues, cell: SheetCell, from1904: boolean): void {
  // Most columns show at once that they hold something else.
  if (cell === null || clues.others > 0) return;
  const [date, time] = [formatted(cell, "date", from1904), formatted(cell, "time", from1904)];
  if (typeof cell === "string" && (isDate(cell) || isTimestamp(cell))) {
    clues.dates++;
    clues.years.add(Number.parseInt(cell, 10));
  } else if (typeof cell === "string") clues[isTime(cell) ? "times" : "others"]++;
  else if (typeof date === "string") {
    clues.days++;
    clues.dayYears.add(Number.parseInt(date, 10));
  } else clues[typeof time === "string" ? "fractions" : "others"]++;
}

const NEAR_YEARS = 10;

/** The format that a column's plain numbers have lost, if any. `known` is its declared or earlier type. */
function lostFormat(clues: DateClues, known: ColumnType | undefined): Lost | undefined {
  if (known)
    return known === "time" ? known : ["date", "timestamp", "timestamptz"].includes(known) ? "date" : undefined;
  const { dates, times, days, fractions, others, years, dayYears } = clues;
  if (others > 0) return undefined;
  if (dates + days === 0) return times >= fractions ? "time" : undefined;
  if (times + fractions > 0) return undefined;
  // One salary that got a date's format by mistake doesn't make dates of the others.
  const near = [...dayYears].every((year) => [...years].some((other) => Math.abs(year - other) <= NEAR_YEARS));
  return dates >= days || near ? "date" : undefined;
}

/** The same tables, with dates and times for the numbers that have lost their format. */
export async function withLostFormats(bodies: Parts<Body>, expectations: Expectations): Promise<Parts<Body>> {
  const clues = new Map(bodies.flatMap(({ names }) => names).map((name) => [name, noClues()]));
  for (const { names, rows, from1904 } of bodies) {
    const own = names.map((name) => clues.get(name) ?? noClues());
    for await (const batch of rows()) {
      for (const { cells } of batch)
        for (const [at, found] of own.entries()) addClue(found, cells[at] ?? null, from1904);
    }
  }
  return mapParts(bodies, (body) => {
    const columns = body.names.flatMap((name, at) => {
      const { declared, dated, previous } = expectedOf(name, expectations);
      const known = (declared ?? previous)?.type ?? (dated ? "date" : undefined);
      const lost = lostFormat(clues.get(name) ?? noClues(), known);
      return lost ? { at, lost } : [];
    });
    async function* rows(): AsyncGenerator<SheetRow[]> {
      for await (const batch of body.rows()) {
        for (const { cells } of batch) {
          for (const { at, lost } of columns) if (cells[at]) cells[at] = formatted(cells[at], lost, body.from1904);
        }
        yield batch;
      }
    }
    return { ...body, rows };
  });
}
