import type { Scanner, Window } from "../files/split.js";
import { ESCAPES, literal, quotingAdvice, USUAL_QUOTING } from "./quoting.js";

const [TAB, LINE_FEED, SPACE, APOSTROPHE] = [0x09, 0x0a, 0x20, 0x27];

export function isPadding(code: number, delimiter: number): boolean {
  return code !== delimiter && (code === SPACE || code === TAB);
}

/** The quote that closes the cell which opens at `opening`, or -1. */
export function closingQuote(text: string, opening: number, quote: string): number {
  const code = quote.charCodeAt(0);
  let at = text.indexOf(quote, opening + 1);
  while (at >= 0 && text.charCodeAt(at + 1) === code) at = text.indexOf(quote, at + 2);
  return at;
}

/** Finds a character again and again, for positions that don't go back. Gives the text's length when there is none. */
function finder(text: string, character: string): (from: number) => number {
  let found = character ? -1 : text.length;
  return (from) => {
    if (found < from) found = text.indexOf(character, from);
    if (found < 0) found = text.length;
    return found;
  };
}

export interface CsvScanner {
  scan: Scanner;
  /** What ends the file's first line. */
  lineEnd(): string;
  /** Whether the last row so far has its line end. */
  endsLine(): boolean;
}

/** Finds the records, without their line ends. Rows of nothing but delimiters and padding are passed over. */
export function csvScanner(delimiter: string, quotedEmptyIsNull = false, quoting = USUAL_QUOTING): CsvScanner {
  const separator = delimiter.charCodeAt(0);
  const nothing = `[ \\t\\x1a${literal(delimiter)}]|\\xc2\\xa0`;
  const { quote } = quoting;
  const emptyText = quotedEmptyIsNull && quote ? `|${quote}${quote}(?!${quote})` : "";
  const blank = new RegExp(`(?:${nothing}${emptyText}){0,8192}`, "y");
  let lineEnd: string | undefined;
  let endsLine = true;

  function isBlank(text: string, start: number, end: number): boolean {
    const first = text.charCodeAt(start);
    if (first > APOSTROPHE && first !== separator && first !== 0xc2) return false;
    blank.lastIndex = start;
    return blank.test(text) && blank.lastIndex >= end;
  }

  /** A quote anywhere else, as in `5" disk`, is an ordinary character. */
  function opensCell(text: string, start: number, position: number): boolean {
    let at = position - 1;
    while (at >= start && isPadding(text.charCodeAt(at), separator)) at--;
    return at < start || text.charCodeAt(at) === separator;
  }

  function scan({ text: written, last, record, fail }: Window): number {
    const text = quoting.escape ? written.replace(ESCAPES, (sequence) => "x".repeat(sequence.length)) : written;
    const [nextQuote, nextFeed, nextReturn] = [finder(text, quote), finder(text, "\n"), finder(text, "\r")];
    let start = 0;
    while (start < text.length) {
      let end = Math.min(nextFeed(start), nextReturn(start));
      for (let at = nextQuote(start); at < end; at = nextQuote(at + 1)) {
        if (!opensCell(text, start, at)) continue;
        const opening = at;
        at = closingQuote(text, opening, quote);
        if (at < 0 && !last) return start;
        if (at < 0) {
          const advice = quotingAdvice(written.slice(opening), quoting);
          fail(opening, `a quote opens here and never closes. The file may be cut off: save it again.${advice}`);
        }
        end = Math.min(nextFeed(at), nextReturn(at));
      }
      const endsInFeed = text.charCodeAt(end) === LINE_FEED;
      if (!last && !endsInFeed && end >= text.length - 1) return start;
      const next = end + (!endsInFeed && text.charCodeAt(end + 1) === LINE_FEED ? 2 : 1);
      lineEnd ??= text.slice(end, next);
      const filled = !isBlank(text, start, end);
      if (filled) record(start, end);
      // A row that is cut off after its first, empty cells looks blank.
      if (end === text.length) endsLine = !filled && !text.includes(delimiter, start);
      start = next;
    }
    return text.length;
  }

  return { scan, lineEnd: () => lineEnd || "\n", endsLine: () => endsLine };
}
