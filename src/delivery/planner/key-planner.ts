import { type Disposition, type GatedChange, succeeding } from "../../gate/index.js";
import {
  type DataOf,
  decodeRow,
  type History,
  type Layout,
  layoutAt,
  rowEncoder,
  rowOverhead,
  type Version,
} from "../../history/index.js";
import {
  type ChangeKind,
  createHasher,
  namesOf,
  plainCell,
  type Row,
  type TypedRow,
  typedRowConverter,
} from "../../rows/index.js";
import type { DraftEntry, GroupTraits } from "../plans/drafts.js";
import { changedColumnsOf, type EntryRows, layoutOfGroup, type PlanEntry } from "../plans/entries.js";
import { isPolicyApproved, type PlanGroup } from "../plans/groups.js";
import type { Target } from "../target.js";
import type { Candidate } from "./candidates.js";

/** What an earlier plan left open for a key. */
export interface Open extends EntryRows {
  entry: PlanEntry;
  group: PlanGroup;
  /** The row's version under another key, if the pipeline's key has changed to a column that the entry updates. */
  moved?: Version;
}

/** A new entry, nothing to change, or the open entry stays as it is. */
export type KeyPlan = DraftEntry | "none" | "unchanged";

export type KeyPlanner = (candidate: Candidate, open: Open | undefined, dataOf: DataOf) => KeyPlan;

/** The destination's row, and the version that holds it, if one does. */
interface Had {
  cells: Row;
  version: number | null;
  /** Its stored size, where that is known without encoding it. */
  bytes?: number;
}

/** The traits of a change to a key that nobody has held or decided. */
export function firstTraits(kind: ChangeKind, { state, risk, rule, reasons }: Disposition): GroupTraits {
  return { kind, state, risk, rule, reasons, heldSince: null, decisionId: null, byPerson: false };
}

function traitsOf(kind: ChangeKind, judged: Disposition, open: Open | undefined, sameAfter: boolean): GroupTraits {
  if (!open || isPolicyApproved(open.group)) return firstTraits(kind, judged);
  const { state, risk, rule, reasons, heldSince, decisionId } = open.group;
  const earlier: Disposition = { state: state === "DELIVERED" ? "APPROVED" : state, risk, rule, reasons };
  if (state === "WITHHELD" && sameAfter) return { ...firstTraits(kind, earlier), decisionId, byPerson: true };
  return { ...firstTraits(kind, succeeding(earlier, judged)), heldSince: state === "HELD" ? heldSince : null };
}

/** Tells whether a row has a value in a column that a layout lacks. */
function valueOutside({ columns }: Layout): (row: TypedRow | null) => boolean {
  const names = new Set(namesOf(columns));
  return (row) => row?.columns.some(({ name }, at) => (row.cells[at] ?? null) !== null && !names.has(name)) ?? false;
}

/**
 * Decides what one key needs, given what the destination has, what the snapshot has, and what was open. `moved` says
 * that what was open was planned for another destination.
 */
export function keyPlanner(
  history: History,
  target: Target,
  judge: (change: GatedChange) => Disposition,
  { moved = false }: { moved?: boolean } = {},
): KeyPlanner {
  const { layout, writer } = target;
  const hasher = createHasher(layout.columns, target.rules);
  const convert = typedRowConverter(layout.columns);
  const encode = rowEncoder(layout.columns);
  const overhead = rowOverhead(layout.columns);
  const same = (a: Row | null, b: Row | null) => (a && b ? hasher.same(a, b) : a === b);
  const added = target.columnChanges?.filter(({ typeBefore }) => typeBefore === null);
  const newColumns = new Set(added?.map(({ column }) => column));
  const losesValue = valueOutside(layout);
  const gainsValue = new Map(history.layouts.map((each) => [each, valueOutside(each)]));
  /** Rows can be equal and still differ in a column that has come or gone since an entry was shown. */
  function deliversAsShown({ after, group }: Open, to: Row | null): boolean {
    const shownIn = layoutOfGroup(history, group);
    const gains = gainsValue.get(shownIn);
    return (
      !moved &&
      (shownIn.era ?? 0) === (layout.era ?? 0) &&
      !losesValue(after) &&
      !gains?.(to && { columns: layout.columns, cells: to })
    );
  }

  return (candidate, open, dataOf) => {
    const stored = (version: Version | null | undefined): Had | null => {
      const data = dataOf(version);
      if (!version || data === null) return null;
      return {
        cells: convert(decodeRow(layoutAt(history, version.snapshot), data)),
        version: version.id,
        bytes: version.bytes,
      };
    };
    function had(): Had | null {
      const { seen } = candidate;
      const shown = open?.before ? { cells: convert(open.before), version: open.entry.beforeVersion } : null;
      // A row reads differently once it has been through the insertion transformers, and is still the row that was shown.
      if (seen && shown?.version && !same(shown.cells, seen.cells) && seen.isWritten(writer.wrote(shown.cells)))
        return shown;
      if (seen !== undefined) return seen && { cells: seen.cells, version: null };
      if (open) return shown;
      const [assumed, given] = [stored(candidate.assumed), stored(candidate.given)];
      if (assumed && candidate.given === null && writer.dropped(assumed.cells)) return null;
      if (!assumed || !given) return assumed;
      return hasher.same(assumed.cells, given.cells) || writer.dropped(assumed.cells) ? given : assumed;
    }
    const [before, after] = [had(), stored(candidate.wanted)];
    const [from, to] = [before?.cells ?? null, after?.cells ?? null];
    if (same(from, to)) return "none";
    // What a write-side filter drops would never arrive, so it is no change of the destination.
    const written = to && writer.written(to);
    if (written ? written.length === 0 || candidate.seen?.isWritten(written) : from && writer.spares(from))
      return "none";

    const kind = from ? (to ? "UPDATE" : "DELETE") : "ADD";
    // A column that the destination merely spells in its own way is no part of an update.
    const unlike = before?.version === null && written?.[0] ? candidate.seen?.differing(written[0]) : undefined;
    const differing = hasher.differing(from, to);
    const real = differing.filter((at) => {
      const name = writer.writtenName(layout.columns[at]?.name ?? "");
      return !unlike || name === undefined || unlike.includes(name);
    });
    const fields = (real.length > 0 ? real : differing).flatMap((index) => {
      const column = layout.columns[index];
      return column
        ? [
            {
              column: column.name,
              type: column.type,
              before: plainCell(column, from?.[index]),
              after: plainCell(column, to?.[index]),
            },
          ]
        : [];
    });
    const columns = kind === "UPDATE" ? fields.map(({ column }) => column) : null;
    const sameAfter =
      open !== undefined && same(open.after && convert(open.after), to ?? stored(open.moved)?.cells ?? null);
    if (
      open &&
      sameAfter &&
      deliversAsShown(open, to) &&
      !isPolicyApproved(open.group) &&
      same(open.before && convert(open.before), from)
    ) {
      if (changedColumnsOf(open.entry).sort().join("\0") === (columns ?? []).toSorted().join("\0")) return "unchanged";
    }
    const beforeData = before && before.version === null ? encode(before.cells) : null;
    const bytesOf = (row: Had | null) => (row ? (row.bytes ?? Buffer.byteLength(encode(row.cells))) + overhead : 0);
    const traits = traitsOf(kind, judge({ kind, key: candidate.key, fields }), open, sameAfter);
    if (kind === "UPDATE" && fields.every(({ column, before }) => before === null && newColumns.has(column)))
      traits.backfill = true;
    return {
      traits,
      key: candidate.key,
      bytes: bytesOf(before) + bytesOf(after),
      beforeVersion: before?.version ?? null,
      beforeData,
      afterVersion: after?.version ?? null,
      columns,
    };
  };
}
