// Error texts, comments, labels and reasons for erasing are free text, which may quote a row.
import { redact } from "../base/index.js";
import { type Asker, may } from "./access.js";

export function shownComment({ viewer }: Asker, comment: string | null): string | null {
  return comment !== null && may(viewer, "READ_ROWS") ? comment : null;
}

/** A monitor still learns that the snapshot is pinned. */
export function shownLabel({ viewer }: Asker, label: string | null): string | null {
  return label === null || may(viewer, "READ_ROWS") ? label : "Pinned";
}

/** A monitor still learns that there was an error. */
export function shownError({ viewer }: Asker, error: string): string {
  return may(viewer, "READ_ROWS") ? redact(error) : "The text may quote a row, so the role monitor doesn't see it.";
}
