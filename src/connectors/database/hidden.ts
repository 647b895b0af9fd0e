import { DatabaseError } from "./sessions.js";
import type { ReadRequest } from "./transfer.js";

export type Side = ReadRequest["side"];

export const HIDDEN_ROWS = {
  source: "would be taken for deleted",
  destination: "could be neither checked nor deleted",
};

/** Refuses a table that shows this user less than it holds. `cure` is how the user comes to see it all. */
export function partlyHidden(side: Side, fault: string, cure: string): DatabaseError {
  const setting = `if only what this user sees is to be synced, set readThroughPolicies: true in ${side}Config`;
  return new DatabaseError(`${side.toUpperCase()}_PARTLY_HIDDEN`, `${fault}. ${cure}; or, ${setting}.`);
}
