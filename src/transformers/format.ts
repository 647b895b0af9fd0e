import { quote } from "../base/index.js";
import { type Cell, type Column, parseMoment } from "../rows/index.js";
import { pythonText } from "./cells.js";
import { specWriter } from "./format-spec.js";
import { badValue, invalid } from "./stage.js";

const TOKEN = /\{\{|\}\}|\{[^{}]*\}|[{}]|[^{}]+/g;
const PLACEHOLDER = /^\{(?:value|0|)(?:!s)?(?::(.*))?\}$/s;
/** Where each directive's digits are in `YYYY-MM-DDTHH:MM:SS.ffffff`. */
const DIRECTIVES = new Map([
  ["%Y", [0, 4]],
  ["%y", [2, 4]],
  ["%m", [5, 7]],
  ["%d", [8, 10]],
  ["%H", [11, 13]],
  ["%M", [14, 16]],
  ["%S", [17, 19]],
  ["%f", [20, 26]],
]);

function momentWriter(spec: string): (text: string) => string {
  const unknown = spec.match(/%.?/gs)?.find((directive) => directive !== "%%" && !DIRECTIVES.has(directive));
  if (unknown) throw invalid(`format_string has ${quote(unknown)}. Use ${[...DIRECTIVES.keys()].join(", ")} or %%.`);
  return (text) => {
    const moment = parseMoment(text) ?? parseMoment(`1900-01-01T${text}`);
    if (!moment) throw badValue(`${quote(text)} isn't a date or a time. Correct the value, or the format_string.`);
    const clock = `${moment.date}T${moment.time}${moment.time.includes(".") ? "" : "."}000000`;
    return spec.replace(/%./gs, (code) => (code === "%%" ? "%" : clock.slice(...(DIRECTIVES.get(code) ?? []))));
  };
}

function tokenWriter(token: string, column: Column): (text: string) => string {
  if (token === "{{" || token === "}}") return () => token.slice(1);
  if (token[0] !== "{" && token !== "}") return () => token;
  const placeholder = PLACEHOLDER.exec(token);
  if (!placeholder) {
    throw invalid(
      `format_string has ${quote(token)}. Write {value} or {value:04d} for the value, and {{ or }} for a brace.`,
    );
  }
  const spec = placeholder[1];
  if (spec) return /%[A-Za-z]/.test(spec) ? momentWriter(spec) : specWriter(spec, column);
  return column.type.startsWith("timestamp") ? (text) => text.replace("T", " ") : (text) => text;
}

/** Fills a Python format template with the cells of a column. */
export function templateWriter(template: string, column: Column): (cell: string) => Cell {
  const writers = (template.match(TOKEN) ?? []).map((token) => tokenWriter(token, column));
  return (cell) => {
    const text = pythonText(column, cell);
    return text === null ? null : writers.map((write) => write(text)).join("");
  };
}
