// A source can be whole and still be wrong: older than the last one, or cut off at its end.
import type { PlanHold } from "./limits.js";
import type { GatedChange } from "./rules.js";

/** What a snapshot's source said about itself. */
export interface SourceMarks {
  /** Of two reads with one `lineage`, the one with the lower `order` (digits) is older. */
  position?: { lineage: string; order: string };
  /** For a file of lines: whether its last row has its line end. */
  endsLine?: boolean;
  /** For such a file: the version of its last row. */
  lastVersion?: number;
  /** For several such files: `endsLine` by a digest of each one's name. */
  partsEndLine?: Record<string, boolean>;
}

export function isOlder({ position: now }: SourceMarks, { position: known }: SourceMarks): boolean {
  return now !== undefined && now.lineage === known?.lineage && BigInt(now.order) < BigInt(known.order);
}

/** The marks that later runs are compared with. A position never goes back unless a person says so. */
export function marksToKeep(now: SourceMarks, known: SourceMarks, trusted: boolean): SourceMarks {
  return { ...(trusted ? now : known), position: (isOlder(now, known) ? known : now).position ?? known.position };
}

/** The keys of a file's last row, when it had its line end and now that it has none. A part's may be any row. */
export type FileEnd = { was: string | undefined; is: string | undefined } | "any row";

export function partLostLineEnd(was: SourceMarks, is: SourceMarks): boolean {
  return Object.entries(is.partsEndLine ?? {}).some(([name, ended]) => !ended && was.partsEndLine?.[name] === true);
}

export function showsCut({ kind, key, fields }: GatedChange, end: FileEnd): boolean {
  const { was, is } = end === "any row" ? { was: key, is: key } : end;
  if (kind === "DELETE") return key === was;
  // A number or time that lost its end is stored in another spelling, so any change of the row may be the cut.
  return kind === "UPDATE" && key === is && fields.some(({ type, before, after }) => mayBeCut(type, before, after));
}

function mayBeCut(type: string, before: string | null, after: string | null): boolean {
  return before !== null && (before.startsWith(after ?? "") || !["text", "integer"].includes(type));
}

export const OLDER_SOURCE: PlanHold = {
  check: "olderSource",
  reason: "The source is older than it was at an earlier snapshot, as a lagging replica or a restored copy is",
};

export const CUT_OFF: PlanHold = {
  check: "cutOff",
  reason: "The file has lost its final line end together with its last rows or the end of one, so it may be cut off",
};
