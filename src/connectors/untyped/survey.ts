import type { ColumnType } from "../../rows/columns.js";
import { type CellRule, familyOf } from "./cells.js";
import { type Conventions, type DateOrder, type DecimalMark, overturned } from "./conventions.js";
import { candidates, type Evidence, momentEvidence, numberEvidence } from "./evidence.js";
import { type Expectations, type Expected, expectedOf } from "./names.js";
import { typeRule } from "./rules.js";

export interface SurveyOptions extends Conventions {
  /** The file or sheet, for errors. */
  place: string;
  /** Commas separate the cells, as they do where the decimal mark is a point. */
  commaSeparated: boolean;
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
}

function start(name: string, expectations: Expectations, options: SurveyOptions): Surveyed {
  const expected = expectedOf(name, expectations);
  const known = expected.declared?.type ?? expected.previous?.type ?? (options.lenient ? "text" : undefined);
  const family = known && familyOf(known);
  const evidence = family && (family === "number" ? numberEvidence(options, false) : momentEvidence(options));
  return { name, expected, known, evidence: known ? (evidence ?? null) : undefined, seen: false };
}

function typeOf({ known, evidence }: Surveyed, decimal?: DecimalMark): ColumnType {
  return known ?? evidence?.type(decimal) ?? "text";
}

/** What a column proves of itself, or else what the columns of its family prove together. */
function provenFor(column: Surveyed, columns: readonly Surveyed[]): Set<string> {
  if (column.evidence?.proven?.size) return column.evidence.proven;
  const family = familyOf(typeOf(column));
  const peers = columns.filter((other) => familyOf(typeOf(other)) === family);
  return new Set(peers.flatMap(({ evidence }) => [...(evidence?.proven ?? [])]));
}

function markFor(column: Surveyed, proven: Set<string>, commaSeparated: boolean): DecimalMark | undefined {
  const [only] = proven.size === 1 ? (proven as Set<DecimalMark>) : [];
  if (!commaSeparated || column.evidence?.proven?.size) return only;
  const doubt = column.evidence?.doubts?.first;
  // Here another column's 1,2 may be a list, which is too little to turn 1.234 into 1234.
  if (proven.has(",")) return doubt?.includes(",") ? only : undefined;
  return only ?? (doubt?.includes(",") && column.known !== "integer" ? undefined : ".");
}

function conventionsFor(column: Surveyed, columns: readonly Surveyed[], options: SurveyOptions): Conventions {
  const family = familyOf(typeOf(column));
  if (!family) return {};
  const proven = provenFor(column, columns);
  if (family === "number") {
    const decimal = options.decimal ?? markFor(column, proven, options.commaSeparated);
    return decimal ? { decimal } : {};
  }
  const [only] = proven.size === 1 ? (proven as Set<DateOrder>) : [];
  const { dateOrder = only, centuryStart } = options;
  return { ...(dateOrder && { dateOrder }), ...(centuryStart && { centuryStart }) };
}

/** What decided the last read may lie further down, and stopping short of it would read the same text another way. */
function differsFromLastRead(column: Surveyed, columns: readonly Surveyed[], options: SurveyOptions): boolean {
  const { previous } = column.expected;
  const now = conventionsFor(column, columns, options);
  return (["decimal", "dateOrder"] as const).some((name) => previous?.[name] && previous[name] !== now[name]);
}

/** One mistyped value would change what a whole column means, so it takes as many as it would change. */
function refuseThinProof(column: Surveyed, columns: readonly Surveyed[], now: Conventions, options: SurveyOptions) {
  const setting = now.decimal ? "decimal" : "dateOrder";
  const [was, is] = [column.expected.previous?.[setting], now[setting]];
  const doubts = column.evidence?.doubts;
  if (!was || !is || was === is || !doubts || options[setting] || (is === "." && options.commaSeparated)) return;
  const proofs = columns.flatMap(({ evidence, expected }) =>
    evidence?.proven?.size === 1 && evidence.proven.has(is) && expected.previous?.[setting] !== is
      ? (evidence.proofs ?? [])
      : [],
  );
  const [proof] = proofs;
  if (!proof || proofs.reduce((sum, { count }) => sum + count, 0) >= doubts.count) return;
  throw overturned(options.place, { column: column.name, setting, to: is, proof: proof.first, doubt: doubts.first });
}

function isSettled(column: Surveyed, columns: readonly Surveyed[], options: SurveyOptions): boolean {
  const { known, evidence } = column;
  if (evidence === null) return true;
  if (known === undefined || evidence === undefined) return false;
  const family = familyOf(known);
  if (family === "number" ? options.decimal : options.dateOrder) return true;
  if (differsFromLastRead(column, columns, options)) return false;
  if (provenFor(column, columns).size > 0) return true;
  if (family === "number" && options.commaSeparated) return !evidence.doubts?.first.includes(",");
  if (evidence.doubts) return false;
  if (family === "number") return known === "integer";
  return columns.some((other) => other.seen && familyOf(typeOf(other)) === family);
}

export function surveyColumns(names: readonly string[], expectations: Expectations, options: SurveyOptions): Survey {
  const columns = names.map((name) => start(name, expectations, options));
  return {
    add(index, written, stored = false) {
      const column = columns[index];
      if (!column || column.evidence === null) return;
      const text = written.trim();
      if (text === "") return;
      column.seen = true;
      if (column.evidence === undefined) {
        column.evidence = candidates(options, column.expected.key).find((kind) => kind.add(text, stored)) ?? null;
      } else if (!column.evidence.add(text, stored) && !column.known) column.evidence = null;
    },
    settled: (wanted) =>
      columns.every((column, index) => wanted?.[index] === false || isSettled(column, columns, options)),
    rules: () =>
      columns.map((column) => {
        const conventions = conventionsFor(column, columns, options);
        refuseThinProof(column, columns, conventions, options);
        const rule = typeRule(column.name, column.expected, () => typeOf(column, conventions.decimal));
        return { ...rule, ...conventions, key: column.expected.key, lenient: options.lenient };
      }),
  };
}
