import { DatabaseError } from "./sessions.js";

/** Refuses a source that shows this user less than it holds. `cure` is how the user comes to see it all. */
export function partlyHidden(fault: string, cure: string): DatabaseError {
  const setting = "if only what this user sees is to be synced, set readThroughPolicies: true in sourceConfig";
  return new DatabaseError("SOURCE_PARTLY_HIDDEN", `${fault}. ${cure}; or, ${setting}.`);
}
