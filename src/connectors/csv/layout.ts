import { codeOf, quote } from "../../base/index.js";
import type { Row } from "../../rows/index.js";
import { utf8Blocks } from "../files/encoding.js";
import { badFile, type Input } from "../files/input.js";
import { eachRecord, splitRecords } from "../files/split.js";
import { doubtfulHeader, findHeader, type Header, SAMPLE_ROWS } from "../untyped/header.js";
import { type Expectations, knownNames } from "../untyped/names.js";
import { csvScanner } from "./boundaries.js";
import { plainDialect, tolerantSplitter } from "./cells.js";
import { quotingOf } from "./quoting.js";
import type { CsvSettings } from "./settings.js";

export interface Line {
  number: number;
  raw: string;
  cells: Row;
}

/** The top of a file, as one delimiter cuts it. */
export interface Layout {
  delimiter: string;
  lineEnd: string;
  titles: Line[];
  header: Line;
  /** The first rows after the header. */
  rows: Line[];
}

type Candidate = Layout & Header & { agreeing: number };

const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE_BYTES = 1024 * 1024;
const HINT = /^"?sep=([\t!#-/:-@[-`{-~])"?[\s,;]*$/i;

/** The delimiter that a first line of `sep=;` states, as Excel has it. */
function hintIn([first]: Line[], expectations: Expectations): string | undefined {
  if (!first || knownNames(expectations).includes(first.cells[0] ?? "")) return undefined;
  return HINT.exec(first.raw)?.[1];
}

async function sample(input: Input, settings: CsvSettings, delimiter: string) {
  const { encoding, headerRow = 1 } = settings;
  const scanner = csvScanner(delimiter, true, quotingOf(settings));
  const split = tolerantSplitter(plainDialect(delimiter, quotingOf(settings)));
  const lines: Line[] = [];
  let [rows, bytes] = [0, 0];
  let fault: unknown;
  const enough = () => rows >= SAMPLE_ROWS || (rows > 2 && bytes > SAMPLE_BYTES);
  try {
    for await (const batch of splitRecords(input.place, utf8Blocks(input, encoding), scanner.scan)) {
      const top = { ...batch, lines: batch.lines.subarray(0, headerRow + SAMPLE_ROWS) };
      eachRecord(input.place, top, (raw, number) => {
        if (enough()) return;
        lines.push({ number, raw, cells: split(raw) });
        if (number >= headerRow) [rows, bytes] = [rows + 1, bytes + raw.length];
      });
      if (enough()) break;
    }
  } catch (error) {
    // The fault may be this delimiter's. If it is the file's, reading the rows meets it again.
    if (codeOf(error) !== "BAD_FILE") throw error;
    fault = error;
  }
  return { delimiter, lineEnd: scanner.lineEnd(), lines, fault };
}

type Sample = Awaited<ReturnType<typeof sample>>;

function candidate({ lines, ...rest }: Sample, { headerRow }: CsvSettings, expectations: Expectations): Candidate[] {
  const hinted = hintIn(lines, expectations) ? 1 : 0;
  const first = headerRow === undefined ? hinted : lines.findIndex(({ number }) => number === headerRow);
  const searched = first < 0 ? [] : lines.slice(first, headerRow === undefined ? undefined : first + 1);
  const found = findHeader(
    searched.map(({ cells }) => cells),
    expectations,
  );
  const header = searched[found.index];
  if (!header) return [];
  const rows = lines.slice(first + found.index + 1);
  const agreeing = rows.filter(({ cells }) => cells.length === header.cells.length).length;
  return [{ ...rest, ...found, titles: lines.slice(0, first + found.index), header, rows, agreeing }];
}

function better(a: Candidate, b: Candidate): number {
  const [widthA, widthB] = [a.header.cells.length, b.header.cells.length];
  if (a.matches !== b.matches) return b.matches - a.matches;
  if (widthA === 1 || widthB === 1) return widthB - widthA;
  return Number(a.doubtful) - Number(b.doubtful) || b.agreeing - a.agreeing || widthB - widthA;
}

/** Finds the delimiter and the header. Undefined for a file with nothing in it. */
export async function findLayout(
  input: Input,
  settings: CsvSettings,
  expectations: Expectations,
): Promise<Layout | undefined> {
  const first = await sample(input, settings, settings.delimiter ?? ",");
  const stated = settings.delimiter ?? hintIn(first.lines, expectations);
  const samples: Sample[] = [];
  for (const delimiter of stated ? [stated] : DELIMITERS) {
    if (delimiter === first.delimiter) samples.push(first);
    else if (stated || first.lines.length === 0 || first.lines.some(({ raw }) => raw.includes(delimiter))) {
      samples.push(await sample(input, settings, delimiter));
    }
  }
  const [best, second] = samples.flatMap((each) => candidate(each, settings, expectations)).sort(better);
  if (!best) {
    if (first.fault) throw first.fault;
    if (first.lines.length === 0 || settings.headerRow === undefined) return undefined;
    throw badFile(`${input.place} has no header on line ${settings.headerRow}. Correct connection.headerRow.`);
  }
  const place = `${input.place}, line ${best.header.number}`;
  if (second && best.header.cells.length > 1 && better(best, second) === 0) {
    const choices = `${quote(best.delimiter)} and ${quote(second.delimiter)}`;
    throw badFile(`${place}: ${choices} both make a table of this file. Set connection.delimiter to one of them.`);
  }
  if (best.doubtful) throw doubtfulHeader(place, "connection.headerRow");
  return best;
}
