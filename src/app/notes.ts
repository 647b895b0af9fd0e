// Error texts, comments, labels and reasons for erasing are free text, which may quote a row.

import { quote, redact } from "../base/index.js";
import { describeMissing, type Missing } from "../config/index.js";
import { withoutOtherTables } from "../delivery/index.js";
import type { Pipeline } from "../history/index.js";
import { type Asker, may, permitted, seesGroupOf, type Viewer } from "./access.js";

export function shownComment({ viewer }: Asker, comment: string | null): string | null {
  return comment !== null && may(viewer, "READ_ROWS") ? comment : null;
}

/** A monitor still learns that the snapshot is pinned. */
export function shownLabel({ viewer }: Asker, label: string | null): string | null {
  return label === null || may(viewer, "READ_ROWS") ? label : "Pinned";
}

/** Each of a group's tables fails with the group's error, which starts with the group and the table that it is about. */
function isOfOthers({ pipelines }: Viewer, error: string): boolean {
  const startOf = (name: string) => {
    const [group = "", ...table] = name.split(".");
    return `Group ${quote(group)}: ${table.length > 0 ? `Table ${quote(table.join("."))}: ` : ""}`;
  };
  return error.startsWith("Group ") && pipelines?.some((name) => error.startsWith(startOf(name))) === false;
}

export const OF_OTHERS =
  "The group's run met a fault. The text may be about other tables, so only a token for the group sees it.";

/** A monitor still learns that there was an error, and so does a token for another table of the group. */
export function shownError(asker: Asker, error: string): string {
  if (!may(asker.viewer, "READ_ROWS")) return "The text may quote a row, so the role monitor doesn't see it.";
  return isOfOthers(permitted(asker, "READ_ROWS").viewer, error) ? OF_OTHERS : redact(error);
}

/** Where the configuration and its secrets lie is for those who see error texts. */
export function shownMissing({ viewer }: Asker, missing: readonly Missing[]): string {
  return may(viewer, "READ_ROWS") ? describeMissing(missing) : "A variable or a secret's file is missing.";
}

export function shownReasons({ viewer }: Asker, pipeline: Pipeline, reasons: string[]): string[] {
  return seesGroupOf(viewer, pipeline) ? reasons : [...new Set(reasons.map(withoutOtherTables))];
}
