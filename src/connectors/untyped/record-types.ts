import type { Cell, ColumnType, Row } from "../../rows/columns.js";
import { plainDecimal, shortestDecimal } from "../../rows/decimals.js";
import { canonicalJson, ExactNumber, type Json, type JsonObject, stringifyJson } from "../../rows/json.js";
import { fits, parseValue } from "../../rows/values.js";
import { checkColumnCount, type Expectations, expectedOf, knownNames, respell } from "./names.js";
import { misfit, type TypeRule, typeRule } from "./rules.js";

/** `member` is the name as the records spell it. */
export type MemberRule = TypeRule & { member: string };

/** The type of one JSON value. A string is text, whatever it looks like. */
export function typeOfJson(value: Json): ColumnType | undefined {
  if (value === null) return undefined;
  if (typeof value === "string") return "text";
  if (typeof value === "boolean") return "boolean";
  if (typeof value === "number") return Number.isInteger(value) ? "integer" : "decimal";
  if (value instanceof ExactNumber) return fits("integer", shortestDecimal(value.text) ?? "") ? "integer" : "decimal";
  return "json";
}

/** The type that holds JSON values of two others. Undefined stands for no values. */
export function commonType(a: ColumnType | undefined, b: ColumnType | undefined): ColumnType | undefined {
  if (a === b || a === undefined || b === undefined) return a ?? b;
  const pair = [a, b].sort().join(" ");
  if (pair === "decimal integer") return "decimal";
  return a === "json" || b === "json" ? "json" : "text";
}

export interface RecordSurvey {
  add(record: JsonObject): void;
  /** A rule for each member seen, in order of appearance. */
  rules(expectations: Expectations): MemberRule[];
}

export function surveyRecords(): RecordSurvey {
  const types = new Map<string, ColumnType | undefined>();
  return {
    add(record) {
      for (const member in record) {
        const known = types.get(member);
        const type = commonType(known, typeOfJson(record[member] ?? null));
        if (type === undefined || type !== known) types.set(member, type);
      }
      checkColumnCount(types.size);
    },
    rules(expectations) {
      const members = [...types.keys()];
      return respell(members, knownNames(expectations)).map((name, index) => {
        const member = members[index] ?? name;
        // Text can hold whatever comes later, so a column without values never has to change its type.
        return { ...typeRule(name, expectedOf(name, expectations), () => types.get(member) ?? "text"), member };
      });
    },
  };
}

function textOf(value: Exclude<Json, null>, type: ColumnType): string {
  if (typeof value === "string") return value;
  if (Number.isSafeInteger(value) || typeof value === "boolean") return String(value);
  if (typeof value !== "number" && !(value instanceof ExactNumber)) return canonicalJson(value);
  const numeral = String(value);
  if (type === "float") return parseValue(type, numeral) ?? numeral;
  return (type === "integer" ? shortestDecimal(numeral) : plainDecimal(numeral)) ?? numeral;
}

export function cellFromJson(rule: TypeRule, value: Json): Cell {
  if (value === null) return null;
  const { type, basis } = rule;
  if (type === "json") return stringifyJson(value);
  const text = textOf(value, type);
  if (basis === "inferred" || fits(type, text)) return text;
  if (text.trim() === "") return null;
  if (typeof value === "boolean" && basis === "cast") return value ? "1" : "0";
  return parseValue(type, text) ?? misfit(rule, text);
}

export function rowFromRecord(rules: readonly MemberRule[], record: JsonObject): Row {
  return rules.map((rule) =>
    Object.hasOwn(record, rule.member) ? cellFromJson(rule, record[rule.member] ?? null) : null,
  );
}
