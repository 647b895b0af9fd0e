import {
  type Cell,
  type ColumnType,
  canonicalJson,
  ExactNumber,
  fits,
  type Json,
  type JsonObject,
  namesOf,
  parseValue,
  plainDecimal,
  type Row,
  shortestDecimal,
  stringifyJson,
} from "../../rows/index.js";
import { checkColumnCount, type Expectations, expectedOf, knownNames, type NotedColumn, respell } from "./names.js";
import { columnOf, misfit, type TypeRule, typeRule } from "./rules.js";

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
  /** A rule and a column for each member, in order of appearance. */
  table(expectations: Expectations): { rules: MemberRule[]; columns: NotedColumn[] };
}

export function surveyRecords(): RecordSurvey {
  const seen = new Map<string, { type: ColumnType | undefined; count: number }>();
  let count = 0;
  return {
    add(record) {
      count++;
      for (const member in record) {
        const type = typeOfJson(record[member] ?? null);
        const known = seen.get(member);
        if (known) {
          known.type = commonType(known.type, type);
          known.count++;
        } else seen.set(member, { type, count: 1 });
      }
      checkColumnCount(seen.size);
    },
    table(expectations) {
      const members = [...seen.keys()];
      const names = respell(members, knownNames(expectations));
      // Where NULL is left out, the last value of a column takes its name along. That is an update, not a dropped column.
      const emptied = expectations.previous.filter(({ name, sparse }) => sparse && count > 0 && !names.includes(name));
      const rules = [...names, ...namesOf(emptied)].map((name, index) => {
        const member = members[index] ?? name;
        // Text can hold whatever comes later, so a column without values never has to change its type.
        return { ...typeRule(name, expectedOf(name, expectations), () => seen.get(member)?.type ?? "text"), member };
      });
      const isSparse = ({ member }: MemberRule) => seen.get(member)?.count !== count;
      return { rules, columns: rules.map((rule) => ({ ...columnOf(rule), ...(isSparse(rule) && { sparse: true }) })) };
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
