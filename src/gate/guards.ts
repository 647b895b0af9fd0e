import { counted, figure, quote } from "../base/index.js";
import { matchColumns, ROW_KEY } from "../rows/index.js";
import type { Approval } from "./approvals.js";
import type { ApprovedColumn, Filling, GateMemory } from "./memory.js";

export interface ColumnHold {
  column: string;
  reason: string;
  /** When it was first held, in ISO 8601. */
  since?: string;
  /** It is the whole table of a group that is gone. */
  table?: true;
  /** For a renamed column or a changed key: what the gate remembers a verdict by. Nothing is delivered before that. */
  reshapes?: string;
  /** Those that it has so far, where it needs several. */
  approvals?: Approval[];
}

/** What it takes to tell whether a column is being emptied. */
export interface Emptying {
  sourceRows: number;
  /** Each column's recent extremes. */
  fillings: readonly Filling[];
  settled: GateMemory["settled"];
  /** Rows that stay may have lost their values in this column. Otherwise only rows that had one have gone. */
  isCleared(column: string): boolean;
  exempt: readonly string[];
}

const FILLED_ENOUGH = 10;

export const EXEMPT_COLUMN = "(to allow that, name the column in gate.exemptColumns)";

function retyping(was: ApprovedColumn, now: ApprovedColumn): string | undefined {
  // A type that was guessed from no values at all said nothing.
  const unknown = (column: ApprovedColumn) => column.inferred && column.filled === 0;
  return now.type === was.type || unknown(was) || unknown(now)
    ? undefined
    : `changed type from ${was.type} to ${now.type}`;
}

function emptying(was: ApprovedColumn, now: ApprovedColumn, peak: Filling | undefined, signs: Emptying) {
  const { sourceRows, settled, exempt } = signs;
  if (!peak || peak.filled < FILLED_ENOUGH || sourceRows === 0 || exempt.includes(now.name)) return undefined;
  const sparse = peak.filled < peak.rows / 2;
  // Both count and share must fall: a table that shrinks or grows hasn't emptied its columns.
  const isLow = (part: number, whole: number) => (sparse ? part * 10 <= whole : part * 2 < whole);
  if (!isLow(now.filled, peak.filled) || !isLow(now.filled * peak.rows, peak.filled * sourceRows)) return undefined;
  if (!signs.isCleared(now.name) && (now.filled > 0 || was.filled < FILLED_ENOUGH)) return undefined;
  // A column that was as empty a while ago is one that is set and cleared all day.
  const maySwing = settled.find(({ name }) => name === now.name)?.approved ?? sparse;
  if (maySwing && isLow(peak.leastShare, peak.filled / peak.rows)) return undefined;
  const left = now.filled === 0 ? "none" : figure(now.filled);
  return `had values in ${counted(peak.filled, "row")} and now has ${left} ${EXEMPT_COLUMN}`;
}

export function columnHolds(
  approved: readonly ApprovedColumn[],
  current: readonly ApprovedColumn[],
  signs: Emptying,
): ColumnHold[] {
  const successors = matchColumns(current, approved);
  const peaks = new Map(signs.fillings.map((filling) => [filling.name, filling]));
  return approved.flatMap((was, at) => {
    const now = current[successors[at] ?? -1];
    // A table that gets a key has no more use for these.
    if (!now && ROW_KEY.includes(was.name)) return [];
    const what = now
      ? (retyping(was, now) ?? emptying(was, now, peaks.get(was.name), signs))
      : "is gone from the source";
    return what ? [{ column: (now ?? was).name, reason: `The column ${quote((now ?? was).name)} ${what}` }] : [];
  });
}

/** The approved columns after a rejection: the held ones aren't asked about again, and the others stay as they were. */
export function columnsAfterRejection(
  approved: readonly ApprovedColumn[],
  current: readonly ApprovedColumn[],
  holds: readonly ColumnHold[],
): ApprovedColumn[] {
  const held = ({ name }: ApprovedColumn) => holds.some(({ column }) => column === name);
  const successors = matchColumns(current, approved);
  return [...approved.filter((column, at) => !held(current[successors[at] ?? -1] ?? column)), ...current.filter(held)];
}

/** Rejecting a changed column lets it pass as approving does, so one person can't do that where several must approve. */
export function asksAgain({ table, reshapes }: ColumnHold, approvalsNeeded: number): boolean {
  return approvalsNeeded > 1 && !table && !reshapes;
}

/** What a verdict does about a column hold, in plain words. */
export function effectOf(hold: ColumnHold, approved: boolean, approvalsNeeded: number): string {
  const { table, reshapes } = hold;
  if (table) return "Either way the table leaves its group, and its copy stays as it is";
  if (reshapes?.startsWith("\nkey")) {
    return approved
      ? "The destination's rows are found by the new key from now on"
      : "Nothing is delivered under the new key, and the next sync asks again";
  }
  if (reshapes) {
    return approved
      ? "The column is renamed in the destination"
      : "The column isn't renamed. The next sync adds it as a new column, or asks again if the key needs it";
  }
  if (!approved && asksAgain(hold, approvalsNeeded)) return "The next sync asks again, unless the source is as it was";
  return approved
    ? "Later syncs take the column as the source has it now"
    : "This doesn't stop the change to the column: only held rows are withheld, and later syncs go on with the column as the source has it";
}
