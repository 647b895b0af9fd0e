// Reasons for a hold that name other tables of a group.

export const HOLDS_GROUP = " holds the whole group";

/** A reason that only points at another table. */
export const isGroupHold = (reason: string) => reason.endsWith(HOLDS_GROUP);

/** A reason, for someone who may not know the group's other tables. */
export function withoutOtherTables(reason: string): string {
  if (isGroupHold(reason)) return `Another table${HOLDS_GROUP}`;
  return reason.replace(/^(It needs a change to|It refers to an erased row of) ".*"/s, "$1 a table of the group");
}
