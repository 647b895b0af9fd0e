import { type ColumnType, fits } from "../../rows/index.js";
import { type CellRule, familyOf } from "./cells.js";
import type { Conventions, DecimalMark } from "./conventions.js";
import { candidates, type Evidence, momentEvidence, numberEvidence } from "./evidence.js";
import { type Expectations, type Expected, expectedOf } from "./names.js";
import { readNumber, readUnderEitherMark } from "./numbers.js";
import { measurePadding } from "./padding.js";
import { typeRule } from "./rules.js";
import { withoutShorthand } from "./serials.js";
import { markOf, orderOf, refuseThinProof } from "./verdicts.js";

export interface SurveyOptions extends Conventions {
  /** The file or sheet, for errors. */
  place: string;
  /** What separates the cells of a text file, which goes with its decimal mark. */
  delimiter?: string;
  /** For a destination: a column that nothing is known of is text, and an ambiguous value is kept as written. */
  lenient: boolean;
}

/** Finds the types of columns of text, and the conventions that they are written in. */
export interface Survey {
  add(column: number, text: string, stored?: boolean): void;
  /** Whether further rows would add nothing to the `wanted` columns. Never while a type is still to be inferred. */
  settled(wanted?: readonly boolean[]): boolean;
  rules(): CellRule[];
}

interface Surveyed {
  name: string;
  expected: Expected;
  known: ColumnType | undefined;
  /** Null once the column is sure to be text, or if its values don't matter. */
  evidence: Evidence | null | undefined;
  seen: boolean;
  /** The first values of a column that is known to hold integers. */
  top: string[];
}

const TOP_VALUES = 1000;

function evidenceFor(known: ColumnType, options: SurveyOptions): Evidence | null {
  const family = familyOf(known);
  if (!family) return null;
  return family === "number" ? numberEvidence(options, false) : momentEvidence(options);
}

function start(name: string, expectations: Expectations, options: SurveyOptions): Surveyed {
  const expected = expectedOf(name, expectations);
  const known = expected.declared?.type ?? expected.previous?.type ?? (options.lenient ? "text" : undefined);
  return { name, expected, known, evidence: known && evidenceFor(known, options), seen: false, top: [] };
}

/** A whole day number shows no time of day. */
function asDate(text: string): string {
  const spelt = withoutShorthand(text, true);
  return spelt === text ? text : spelt.replace("T00:00:00", "");
}

function typeOf({ known, evidence }: Surveyed, decimal?: DecimalMark): ColumnType {
  return known ?? evidence?.type(decimal) ?? "text";
}

function witnesses<Setting extends "decimal" | "dateOrder">(columns: readonly Surveyed[], setting: Setting) {
  const family = setting === "decimal" ? "number" : "moment";
  return columns.flatMap((column) => {
    const { name, evidence, expected } = column;
    if (!evidence || familyOf(typeOf(column)) !== family) return [];
    const inferredType = expected.declared ? undefined : column.known;
    const [shown] = evidence.proven?.size === 1 ? (evidence.proven as Set<NonNullable<Conventions[Setting]>>) : [];
    return { name, evidence, shown, was: expected.previous?.[setting], inferredType };
  });
}

/** What a column of numbers or dates is read with, as far as its file tells. */
interface Verdict {
  conventions: Conventions;
  /** Some column shows a convention, whether or not this one follows it. */
  shown: boolean;
  confirm(): void;
}

function verdictsOn(columns: readonly Surveyed[], options: SurveyOptions): Map<string, Verdict> {
  const { place, delimiter, centuryStart, lenient } = options;
  const [numbers, dates] = [witnesses(columns, "decimal"), witnesses(columns, "dateOrder")];
  const [marksShown, ordersShown] = [numbers, dates].map((peers) =>
    peers.some(({ evidence }) => evidence.proven?.size),
  );
  const verdicts = new Map<string, Verdict>();
  for (const column of numbers) {
    const decimal = options.decimal ?? markOf(column, numbers, delimiter, lenient);
    const isSure = options.decimal || (decimal === "." && delimiter === ",");
    const confirm = () => decimal && !isSure && refuseThinProof(place, column, numbers, decimal);
    verdicts.set(column.name, { conventions: decimal ? { decimal } : {}, shown: marksShown === true, confirm });
  }
  for (const column of dates) {
    const dateOrder = options.dateOrder ?? orderOf(column, dates, lenient);
    const conventions = { ...(dateOrder && { dateOrder }), ...(centuryStart && { centuryStart }) };
    const confirm = () => dateOrder && !options.dateOrder && refuseThinProof(place, column, dates, dateOrder);
    verdicts.set(column.name, { conventions, shown: ordersShown === true, confirm });
  }
  return verdicts;
}

function isSettled(
  column: Surveyed,
  verdict: Verdict | undefined,
  columns: readonly Surveyed[],
  options: SurveyOptions,
) {
  const { known, evidence, expected } = column;
  if (!known || !evidence || !verdict) return false;
  const setting = familyOf(known) === "number" ? "decimal" : "dateOrder";
  if (options[setting]) return true;
  // What decided the last read may lie further down, and stopping short of it would read the same text another way.
  const [was, is] = [expected.previous?.[setting], verdict.conventions[setting]];
  if (was && was !== is) return false;
  if (is) return was !== undefined || verdict.shown || !evidence.doubts;
  if (evidence.doubts) return false;
  if (verdict.shown) return true;
  if (setting === "decimal") return known === "integer";
  return columns.some((other) => other.seen && familyOf(typeOf(other)) === "moment");
}

function paddedOf({ expected: { previous, key }, top }: Surveyed, mark: DecimalMark | undefined): boolean | undefined {
  if (!previous) return false;
  const padding = measurePadding(
    top.flatMap((text) => (mark ? readNumber(text, mark) : readUnderEitherMark(text)) ?? []),
  );
  // The zeros may be in what earlier runs stored.
  if (previous.padded === undefined) return undefined;
  return key ? previous.padded || padding.mostlyPadded() : padding.allPadded();
}

function ruleFor(column: Surveyed, verdict: Verdict | undefined, { lenient }: SurveyOptions): CellRule {
  verdict?.confirm();
  const { name, expected } = column;
  const conventions = verdict?.conventions ?? {};
  const rule = typeRule(name, expected, () => typeOf(column, conventions.decimal));
  const fromCells = rule.basis === "inferred" && !lenient;
  const padded = fromCells && rule.type === "integer" ? paddedOf(column, conventions.decimal) : undefined;
  const notes = { ...(fromCells && { fromCells }), ...(padded !== undefined && { padded }) };
  return { ...rule, ...conventions, ...notes, ...(expected.dated && { dated: true }), key: expected.key, lenient };
}

export function surveyColumns(names: readonly string[], expectations: Expectations, options: SurveyOptions): Survey {
  const columns = names.map((name) => start(name, expectations, options));
  return {
    add(index, written, stored = false) {
      const column = columns[index];
      if (!column || column.evidence === null) return;
      const text = column.expected.dated && !column.known ? asDate(written.trim()) : written.trim();
      if (text === "") return;
      column.seen = true;
      if (column.known === "integer" && column.top.length < TOP_VALUES) column.top.push(text);
      // A plain integer or an ISO date shows no convention, which is all that a known type asks.
      if (column.known && column.known !== "decimal" && column.known !== "float" && fits(column.known, text)) return;
      if (column.evidence === undefined) {
        column.evidence = candidates(options, column.expected.key).find((kind) => kind.add(text, stored)) ?? null;
      } else if (!column.evidence.add(text, stored) && !column.known) column.evidence = null;
    },
    settled(wanted) {
      const open = columns.filter(({ evidence }, at) => wanted?.[at] !== false && evidence !== null);
      if (open.some(({ known }) => known === undefined)) return false;
      const verdicts = verdictsOn(columns, options);
      return open.every((column) => isSettled(column, verdicts.get(column.name), columns, options));
    },
    rules() {
      const verdicts = verdictsOn(columns, options);
      return columns.map((column) => ruleFor(column, verdicts.get(column.name), options));
    },
  };
}
