// Filters as people type them: country = 'Brazil' and total > 1000.
import { quote } from "../base/index.js";
import { FILTER_LIMITS, type RowFilter, tooDeep } from "./filter.js";
import { badFilter } from "./filter-cells.js";
import { ExactNumber, exactNumber, isJsonObject, type Json, tryJson } from "./json.js";

const TOKEN = /\s*('(?:[^']|'')*'|"(?:[^"]|"")*"|[<>!=]=|<>|[<>=(),]|[^\s<>!=(),'"]+|\S)/gy;
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
const WORD = /^[^<>!=(),'"]/;

const COMPARISONS = new Map(Object.entries({ "=": "eq", "==": "eq", "<": "lt", "<=": "lte", ">": "gt", ">=": "gte" }));

const isQuoted = (token: string, mark: string) => token.length > 1 && token[0] === mark;
const unquoted = (token: string) => token.slice(1, -1).replaceAll(token.charAt(0).repeat(2), token.charAt(0));

function parseExpression(text: string): RowFilter {
  const tokens = Array.from(text.matchAll(TOKEN), ([, token = ""]) => token);
  let at = 0;
  const take = (word: string) => tokens[at]?.toLowerCase() === word && ++at > 0;

  function expected(what: string): Error {
    const token = tokens[at];
    if (token === "'" || token === '"') return badFilter(`The filter has a ${token} that is never closed.`);
    const place = token === undefined ? "at its end" : `where it has ${quote(token)}`;
    return badFilter(`The filter needs ${what} ${place}. An example: country = 'Brazil' and total > 1000`);
  }

  function need(word: string): void {
    if (!take(word)) throw expected(quote(word));
  }

  /** Numbers, days and times need no quotes. */
  function value(): Json {
    const token = tokens[at] ?? "";
    const word = token.toLowerCase();
    const isConstant = ["true", "false", "null"].includes(word);
    if (!isConstant && !isQuoted(token, "'") && !/^[+-]?\.?\d/.test(token))
      throw expected("a value, with text in single quotes,");
    at++;
    if (isConstant) return word === "null" ? null : word === "true";
    return isQuoted(token, "'") ? unquoted(token) : NUMBER.test(token) ? numberOf(token) : token;
  }

  function values(): Json[] {
    need("(");
    const list = [value()];
    while (take(",")) list.push(value());
    need(")");
    return list;
  }

  function test(): RowFilter {
    const name = tokens[at] ?? "";
    if (!isQuoted(name, '"') && !WORD.test(name)) throw expected("a column's name");
    at++;
    const column = isQuoted(name, '"') ? unquoted(name) : name;
    for (const [sign, operator] of COMPARISONS) if (take(sign)) return { column, [operator]: value() };
    if (take("!=") || take("<>")) return { not: { column, eq: value() } };
    if (take("is")) {
      const isNull = !take("not");
      need("null");
      return { column, isNull };
    }
    const negated = take("not");
    const signed = (filter: RowFilter) => (negated ? { not: filter } : filter);
    if (take("in")) return signed({ column, in: values() });
    if (!take("contains"))
      throw expected(negated ? '"in" or "contains"' : "=, !=, <, <=, >, >=, in, contains or is null");
    const written = tokens[at] ?? "";
    const operand = value();
    return signed({ column, contains: typeof operand === "string" || operand === null ? operand : written });
  }

  function factor(depth: number): RowFilter {
    if (depth > FILTER_LIMITS.depth) throw tooDeep();
    if (take("not")) return { not: factor(depth + 1) };
    if (!take("(")) return test();
    const inner = alternatives(depth + 1);
    need(")");
    return inner;
  }

  function joined(word: string, part: () => RowFilter): RowFilter {
    const first = part();
    const parts = [first];
    while (take(word)) parts.push(part());
    return parts.length === 1 ? first : { [word]: parts };
  }

  const alternatives = (depth: number): RowFilter => joined("or", () => joined("and", () => factor(depth)));

  const filter = alternatives(1);
  if (at < tokens.length) throw expected('"and" or "or"');
  return filter;
}

/** A text column is compared with a number as it was typed, so 1.10 keeps its zero. */
function numberOf(numeral: string): Json {
  const number = exactNumber(numeral);
  return String(number) === numeral ? number : new ExactNumber(numeral);
}

/** An expression, or a filter as JSON. */
export function parseFilter(text: string): RowFilter {
  if (!text.trimStart().startsWith("{")) return parseExpression(text);
  const filter = tryJson(text);
  if (isJsonObject(filter)) return filter;
  throw badFilter('The filter isn\'t valid JSON. An example: {"column": "plan", "eq": "pro"}');
}
