import type { ColumnType } from "../rows/columns.js";
import { counted, quote } from "../rows/errors.js";

export interface ApprovedColumn {
  name: string;
  type: ColumnType;
  inferred: boolean;
  /** How many rows have a value in it. */
  filled: number;
}

export interface ColumnHold {
  column: string;
  reason: string;
  /** When it was first held, in ISO 8601. */
  since?: string;
}

const FILLED_ENOUGH = 10;

function trouble(was: ApprovedColumn, now: ApprovedColumn | undefined, sourceRows: number): string | undefined {
  // A type that was guessed from no values at all said nothing.
  const unknown = (column: ApprovedColumn) => column.inferred && column.filled === 0;
  if (!now) return "is gone from the source";
  if (now.type !== was.type && !unknown(was) && !unknown(now)) return `changed type from ${was.type} to ${now.type}`;
  if (was.filled >= FILLED_ENOUGH && now.filled === 0 && sourceRows > 0) {
    return `had values in ${counted(was.filled, "row")} and now has none`;
  }
  return undefined;
}

export function columnHolds(
  approved: readonly ApprovedColumn[],
  current: readonly ApprovedColumn[],
  sourceRows: number,
): ColumnHold[] {
  const byName = new Map(current.map((column) => [column.name, column]));
  return approved.flatMap((was) => {
    const what = trouble(was, byName.get(was.name), sourceRows);
    return what ? [{ column: was.name, reason: `The column ${quote(was.name)} ${what}` }] : [];
  });
}

/** The approved columns after a rejection: the held ones aren't asked about again, and the others stay as they were. */
export function withoutAsking(
  approved: readonly ApprovedColumn[],
  current: readonly ApprovedColumn[],
  holds: readonly ColumnHold[],
): ApprovedColumn[] {
  const held = ({ name }: ApprovedColumn) => holds.some(({ column }) => column === name);
  return [...approved.filter((column) => !held(column)), ...current.filter(held)];
}
