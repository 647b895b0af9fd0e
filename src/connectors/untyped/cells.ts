import { type Cell, type ColumnType, isNumeric } from "../../rows/columns.js";
import { withoutTrailingZeros } from "../../rows/decimals.js";
import { fits, parseValue } from "../../rows/values.js";
import { readBoolean } from "./booleans.js";
import { ambiguous, type Conventions } from "./conventions.js";
import { readClock, readMoment } from "./moments.js";
import { readNumber, readsEitherWay, readUnderEitherMark } from "./numbers.js";
import { misfit, type TypeRule } from "./rules.js";
import { serialTimestamp } from "./serials.js";

/** How one column's text becomes cells. Plain JSON, so that a decoder can take it to another thread. */
export type CellRule = TypeRule &
  Conventions & {
    key: boolean;
    /** An ambiguous value is kept as it is written, instead of stopping the read. */
    lenient: boolean;
  };

export function familyOf(type: ColumnType): "number" | "moment" | undefined {
  if (isNumeric(type)) return "number";
  return type === "date" || type === "timestamp" || type === "timestamptz" ? "moment" : undefined;
}

function undecided(rule: CellRule, text: string, setting: keyof Conventions): undefined {
  if (!rule.lenient) throw ambiguous(rule.name, text, setting);
}

function number(rule: CellRule, text: string): string | undefined {
  if (fits("integer", text) && rule.type !== "float") return text;
  if (rule.decimal === undefined && readsEitherWay(text)) return undecided(rule, text, "decimal");
  if (rule.type === "float" && rule.decimal !== "," && fits("float", text)) return text;
  const plain = rule.decimal ? readNumber(text, rule.decimal) : readUnderEitherMark(text);
  if (plain === undefined) return undefined;
  // As keys, 7.0 and 7e+0 are not 7. Only separators of thousands are taken out.
  const exact = rule.key && rule.basis === "inferred" && rule.type === "integer";
  if (exact && (plain.includes(".") || !/^[1-9][^e]*\d$/i.test(text))) return undefined;
  if (rule.type === "float") return parseValue("float", plain);
  return rule.type === "integer" ? withoutTrailingZeros(plain) : plain;
}

/** Days counted from 1900, as a spreadsheet shows a date that has lost its format: from 1954 to 2091. */
const SERIAL = /^[2-6]\d{4}(?:[.,]\d+)?$/;

/** Spellings that say "date" only in a column that is known to hold dates. */
function withoutShorthand(text: string): string {
  if (SERIAL.test(text)) return serialTimestamp(Number(text.replace(",", "."))) ?? text;
  return text.replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3");
}

function moment(rule: CellRule, text: string): string | undefined {
  if (fits(rule.type, text)) return text;
  const found = readMoment(withoutShorthand(text), rule);
  if (!found) return undefined;
  if (found.needs) return undecided(rule, text, found.needs);
  const { date, time, offset = "" } = found;
  if (rule.type === "date" && !offset && !/[1-9]/.test(time ?? "")) return date;
  return time === undefined && rule.type === "timestamptz" ? date : `${date}T${time ?? "00:00:00"}${offset}`;
}

/** The usual spelling of a value, which may still not fit the type: `1,5` in a column of integers gives `1.5`. */
function respelled(rule: CellRule, text: string): string | undefined {
  const family = familyOf(rule.type);
  if (family) return family === "number" ? number(rule, text) : moment(rule, text);
  if (rule.key && rule.basis === "inferred") return undefined;
  if (rule.type === "time") return readClock(text);
  if (rule.type === "boolean") return readBoolean(text) ?? parseValue("boolean", text);
  return rule.type === "uuid" ? parseValue("uuid", text) : undefined;
}

/** The cell for a file's text. Only text and binary columns tell empty from NULL. */
export function readCell(rule: CellRule, written: string): Cell {
  const { type, basis } = rule;
  if (type === "text" || (type === "binary" && written === "")) return written;
  const text = written.trim();
  if (text === "") return null;
  if (basis === "inferred") return rule.key && text !== written ? written : (respelled(rule, text) ?? written);
  const cell = respelled(rule, text) ?? text;
  if (fits(type, cell)) return cell;
  const commas = rule.decimal === "," && isNumeric(type);
  return parseValue(type, commas ? cell.replace(",", ".") : cell) ?? misfit(rule, basis === "cast" ? cell : written);
}
