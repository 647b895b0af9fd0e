import type { Row } from "../../rows/columns.js";
import { quote } from "../../rows/errors.js";
import { badFile } from "../files/input.js";
import { closingQuote, isPadding } from "./boundaries.js";

export type Dialect = {
  delimiter: string;
  quotedEmptyIsNull: boolean;
  /** Unquoted words that stand for NULL. */
  nullValues: string[];
  /** The line end that is read as a line feed inside a cell. */
  lineEnd: string;
};

export function plainDialect(delimiter: string): Dialect {
  return { delimiter, quotedEmptyIsNull: false, nullValues: [], lineEnd: "\n" };
}

/** Cuts a record into cells. An unquoted one loses its padding, and is NULL if nothing is left. */
export function cellSplitter({ delimiter, quotedEmptyIsNull, nullValues, lineEnd }: Dialect): (raw: string) => Row {
  const separator = delimiter.charCodeAt(0);
  return (raw) => {
    const cells: Row = [];
    for (let at = 0; at <= raw.length; ) {
      while (isPadding(raw.charCodeAt(at), separator)) at++;
      const close = raw[at] === '"' ? closingQuote(raw, at) : -1;
      let end = raw.indexOf(delimiter, Math.max(at, close));
      if (end < 0) end = raw.length;
      if (close < 0) {
        const text = raw.slice(at, end).trim();
        cells.push(text === "" || (nullValues.length > 0 && nullValues.includes(text)) ? null : text);
      } else {
        if (end > close + 1 && raw.slice(close + 1, end).trim() !== "") {
          throw badFile(
            `text follows the closing quote in ${quote(raw.slice(at, end))}. Write a quote inside a quoted cell twice.`,
          );
        }
        const text = raw.slice(at + 1, close).replaceAll('""', '"');
        if (text === "" && quotedEmptyIsNull) cells.push(null);
        else cells.push(lineEnd === "\n" ? text : text.replaceAll(lineEnd, "\n"));
      }
      at = end + 1;
    }
    return cells;
  };
}

/** For looking at records before they are read: one that can't be cut is a single cell. */
export function tolerantSplitter(dialect: Dialect): (raw: string) => Row {
  const split = cellSplitter(dialect);
  return (raw) => {
    try {
      return split(raw);
    } catch {
      return [raw];
    }
  };
}
