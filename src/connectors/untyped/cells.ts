import { type Cell, type ColumnType, fits, isNumeric, parseValue, withoutTrailingZeros } from "../../rows/index.js";
import { readBoolean } from "./booleans.js";
import { ambiguous, type Conventions, type Spelling } from "./conventions.js";
import { readClock, readMoment } from "./moments.js";
import { readNumber, readsEitherWay, readUnderEitherMark } from "./numbers.js";
import { misfit, type TypeRule } from "./rules.js";
import { withoutShorthand } from "./serials.js";

/** How one column's text becomes cells. Plain JSON, so that a decoder can take it to another thread. */
export type CellRule = TypeRule &
  Conventions &
  Spelling & {
    key: boolean;
    /** An ambiguous value is kept as it is written, instead of stopping the read. */
    lenient: boolean;
    fromCells?: boolean;
    /** The configuration says that it holds dates, though its type is inferred. */
    dated?: boolean;
  };

export function familyOf(type: ColumnType): "number" | "moment" | undefined {
  if (isNumeric(type)) return "number";
  return type === "date" || type === "timestamp" || type === "timestamptz" ? "moment" : undefined;
}

function undecided(rule: CellRule, text: string, setting: keyof Conventions): undefined {
  if (!rule.lenient) throw ambiguous(rule.name, text, setting);
}

function integer({ key, basis, padded }: CellRule, text: string, plain: string): string | undefined {
  const shortest = withoutTrailingZeros(plain);
  if (basis !== "inferred") return shortest;
  // A fraction here is compared as text, so the version 2.10 keeps its zero.
  if (!key) return padded === false && shortest.includes(".") ? plain : shortest;
  // As keys, 7e+0 is not 7, and 7.0 is only where the column was saved so. Separators of thousands are taken out.
  if (!plain.includes(".")) return /^[1-9][^e]*\d$/i.test(text) ? plain : undefined;
  return padded && !shortest.includes(".") && !/e/i.test(text) ? shortest : undefined;
}

function number(rule: CellRule, text: string): string | undefined {
  if (fits("integer", text) && rule.type !== "float") return text;
  if (rule.decimal === undefined && readsEitherWay(text)) return undecided(rule, text, "decimal");
  if (rule.type === "float" && rule.decimal !== "," && fits("float", text)) return text;
  const plain = rule.decimal ? readNumber(text, rule.decimal) : readUnderEitherMark(text);
  if (plain === undefined) return undefined;
  if (rule.type === "integer") return integer(rule, text, plain);
  return rule.type === "float" ? parseValue("float", plain) : plain;
}

function moment(rule: CellRule, text: string): string | undefined {
  if (fits(rule.type, text)) return text;
  const found = readMoment(withoutShorthand(text, rule.basis === "declared" || rule.dated === true), rule);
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
