import { quote } from "../../base/index.js";
import type { Row } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import { closingQuote, isPadding } from "./boundaries.js";
import { ESCAPES, type Quoting, quotingAdvice, USUAL_QUOTING, unescaped } from "./quoting.js";

export type CsvSyntax = Quoting & {
  delimiter: string;
  quotedEmptyIsNull: boolean;
  /** Unquoted words that stand for NULL. */
  nullValues: string[];
};

export function plainDialect(delimiter: string, quoting = USUAL_QUOTING): CsvSyntax {
  return { ...quoting, delimiter, quotedEmptyIsNull: false, nullValues: [] };
}

/** `written` is what messages show, and is as long as `raw`. */
function quoteSplitter(dialect: CsvSyntax): (raw: string, written?: string) => Row {
  const { delimiter, quote: mark, quotedEmptyIsNull, nullValues } = dialect;
  const [separator, markCode] = [delimiter.charCodeAt(0), mark.charCodeAt(0)];
  const doubled = mark + mark;
  return (raw, written = raw) => {
    const cells: Row = [];
    for (let at = 0; at <= raw.length; ) {
      while (isPadding(raw.charCodeAt(at), separator)) at++;
      const close = raw.charCodeAt(at) === markCode ? closingQuote(raw, at, mark) : -1;
      let end = raw.indexOf(delimiter, Math.max(at, close));
      if (end < 0) end = raw.length;
      if (close < 0) {
        const text = raw.slice(at, end).trim();
        cells.push(text === "" || (nullValues.length > 0 && nullValues.includes(text)) ? null : text);
      } else {
        if (end > close + 1 && raw.slice(close + 1, end).trim() !== "") {
          throw badFile(
            `text follows the closing quote in ${quote(written.slice(at, end))}. Write a quote inside a quoted cell twice.${quotingAdvice(written, dialect)}`,
          );
        }
        const text = raw.slice(at + 1, close).replaceAll(doubled, mark);
        cells.push(text === "" && quotedEmptyIsNull ? null : text);
      }
      at = end + 1;
    }
    return cells;
  };
}

/** Stands in for an escape while a record is cut. Decoded text never has half a surrogate pair of its own. */
const HIDDEN = /\udc00\udc01*/gu;

function escapeSplitter(dialect: CsvSyntax): (raw: string) => Row {
  const split = quoteSplitter(dialect);
  return (raw) => {
    if (!raw.includes(dialect.escape)) return split(raw);
    const escapes: string[] = [];
    const hidden = raw.replace(ESCAPES, (sequence) => {
      escapes.push(sequence);
      return "\udc00".padEnd(sequence.length, "\udc01");
    });
    let next = 0;
    return split(hidden, raw).map((cell) => {
      const text = cell?.replace(HIDDEN, () => unescaped(escapes[next++] ?? "")) ?? null;
      return cell === "\udc00\udc01" && text === "\\N" ? null : text;
    });
  };
}

/** Cuts a record into cells. An unquoted one loses its padding, and is NULL if nothing is left. */
export function cellSplitter(dialect: CsvSyntax): (raw: string) => Row {
  return dialect.escape ? escapeSplitter(dialect) : quoteSplitter(dialect);
}

/** For looking at records before they are read: one that can't be cut is a single cell. */
export function tolerantSplitter(dialect: CsvSyntax): (raw: string) => Row {
  const split = cellSplitter(dialect);
  return (raw) => {
    try {
      return split(raw);
    } catch {
      return [raw];
    }
  };
}
