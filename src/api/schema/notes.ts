// Error texts, comments and reasons for erasing are free text, which may quote a row.
import { redact } from "../../config/secrets.js";
import { may } from "../access.js";
import type { Context } from "../context.js";

export function shownComment({ viewer, allowance }: Context, comment: string | null): string | null {
  return comment !== null && may(viewer, "READ_ROWS") ? redact(allowance.show(comment)) : null;
}

/** A monitor still learns that there was an error. */
export function shownError({ viewer }: Context, error: string): string {
  return may(viewer, "READ_ROWS") ? redact(error) : "The text may quote a row, so the role monitor doesn't see it.";
}
