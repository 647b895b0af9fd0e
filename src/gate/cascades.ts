import { counted } from "../base/index.js";
import type { PlanHold } from "./limits.js";

/** Rows that the destination's foreign keys would delete or change, and that no plan shows. */
export interface SideEffect {
  table: string;
  action: "deleted" | "changed";
  rows: number;
}

export function cascadeHold({ table, action, rows }: SideEffect): PlanHold {
  const what = `Through foreign keys, ${counted(rows, "row")} of ${table} would be ${action} too`;
  return { reason: `${what} (if that is always intended, name the table in destinationConfig.cascades)` };
}

/** Whether people have approved at least these. */
export function coveredBy(approved: readonly SideEffect[], effects: readonly SideEffect[]): boolean {
  return effects.every(({ table, action, rows }) => {
    const alike = approved.filter((each) => each.table === table && each.action === action);
    return rows <= alike.reduce((sum, each) => sum + each.rows, 0);
  });
}

/** Cuts effects down to what each of some people saw, at one time or another. */
export function seenByAll(effects: readonly SideEffect[], people: readonly SideEffect[][]): SideEffect[] {
  return effects.map(({ table, action, rows }) => {
    const most = (seen: SideEffect[]) =>
      Math.max(0, ...seen.filter((each) => each.table === table && each.action === action).map((each) => each.rows));
    return { table, action, rows: Math.min(rows, ...people.map(most)) };
  });
}
