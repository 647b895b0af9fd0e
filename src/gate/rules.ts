import { quote } from "../base/index.js";
import { type Cell, type ChangeKind, type ColumnType, isNumeric, plainDecimal } from "../rows/index.js";
import type { GatePolicy, GateRule, Threshold } from "./policy.js";
import { describeThreshold, movesMoreThan } from "./thresholds.js";

export const RISKS = ["LOW", "MEDIUM", "HIGH"] as const;
export type Risk = (typeof RISKS)[number];

export interface ChangedField {
  column: string;
  type: ColumnType;
  before: Cell;
  after: Cell;
}

/** The fields of an ADD or DELETE are those that have a value. */
export interface GatedChange {
  kind: ChangeKind;
  /** Encoded. */
  key?: string;
  fields: ChangedField[];
}

/** Reasons name columns and never values, so that erasing a row leaves nothing of it here. */
export interface Disposition {
  state: "APPROVED" | "HELD" | "WITHHELD";
  risk: Risk;
  rule: string | null;
  reasons: string[];
}

const LARGE_MOVE: Threshold = { value: "50", percent: true };
export const PAST_TENSE = { ADD: "added", UPDATE: "updated", DELETE: "deleted" } as const;

const numberIn = (cell: Cell) => (cell === null ? undefined : plainDecimal(cell.trim()));

/** A number that becomes NULL or text, or the reverse, has moved by more than any threshold. */
function moved({ before, after }: ChangedField, threshold: Threshold): boolean {
  const [from, to] = [numberIn(before), numberIn(after)];
  return from === undefined || to === undefined ? from !== to : movesMoreThan(from, to, threshold);
}

/** What a rule saw in a change; undefined if it doesn't match. */
function match(rule: GateRule, { kind, fields }: GatedChange): string | undefined {
  const { kinds, columns, onlyColumns, changedByMoreThan } = rule;
  if (kinds && !kinds.includes(kind)) return undefined;
  if (onlyColumns && fields.some(({ column }) => !onlyColumns.includes(column))) return undefined;
  const named = columns ? fields.filter(({ column }) => columns.includes(column)) : fields;
  if (changedByMoreThan) {
    const numbers = kind === "UPDATE" ? named.filter(({ type }) => columns || isNumeric(type)) : [];
    const field = numbers.find((number) => moved(number, changedByMoreThan));
    return field && `${field.column} changed by more than ${describeThreshold(changedByMoreThan)}`;
  }
  if (columns && named.length === 0) return undefined;
  if (kind === "UPDATE" && columns) return `${named[0]?.column} changed`;
  if (kind === "UPDATE" && onlyColumns) return `only ${onlyColumns.join(" or ")} changed`;
  return `the row would be ${PAST_TENSE[kind]}`;
}

/** Whether a rule may tell two changes of a kind apart by their fields. */
export function looksAtFields({ rules }: GatePolicy, kind: ChangeKind): boolean {
  return rules.some(({ kinds, columns, onlyColumns }) => (kinds?.includes(kind) ?? true) && (columns ?? onlyColumns));
}

function ownRisk({ kind, fields }: GatedChange): Pick<Disposition, "risk" | "reasons"> {
  if (kind === "DELETE") return { risk: "MEDIUM", reasons: ["The row would be deleted"] };
  const isLarge = (field: ChangedField) =>
    isNumeric(field.type) && field.before !== null && field.after !== null && moved(field, LARGE_MOVE);
  const large = fields.find(isLarge);
  return large
    ? { risk: "MEDIUM", reasons: [`${large.column} changed by more than ${describeThreshold(LARGE_MOVE)}`] }
    : { risk: "LOW", reasons: [] };
}

/** What the policy says about one change, before limits and guards have seen the whole plan. */
export function judgeChange(policy: GatePolicy, change: GatedChange): Disposition {
  const { risk, reasons } = ownRisk(change);
  for (const rule of policy.mode === "off" ? [] : policy.rules) {
    const seen = match(rule, change);
    if (seen === undefined) continue;
    return rule.action === "hold"
      ? { state: "HELD", risk: "HIGH", rule: rule.name, reasons: [`Rule ${quote(rule.name)} holds it: ${seen}`] }
      : { state: "APPROVED", risk, rule: rule.name, reasons: [`Rule ${quote(rule.name)} approves it: ${seen}`] };
  }
  if (policy.mode !== "manual") return { state: "APPROVED", risk, rule: null, reasons };
  return { state: "HELD", risk, rule: null, reasons: ["The gate is manual, and no rule approves it", ...reasons] };
}

const AFTER_EARLIER = {
  HELD: "An earlier change to this row was held, and nobody has released it",
  WITHHELD: "An earlier change to this row was rejected, and the row has changed again",
  APPROVED:
    "An earlier change to this row was approved, and the row or its destination changed again before it was delivered",
};

/** A hold attaches to a key: whatever the policy thinks of a new value, only a person releases it. */
export function succeeding(earlier: Disposition, judged: Disposition): Disposition {
  if (judged.state === "HELD") return judged;
  const risk = RISKS.indexOf(earlier.risk) > RISKS.indexOf(judged.risk) ? earlier.risk : judged.risk;
  return { state: "HELD", risk, rule: earlier.rule, reasons: [AFTER_EARLIER[earlier.state]] };
}
