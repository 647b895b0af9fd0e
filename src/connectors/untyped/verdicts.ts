// Which decimal mark or date order a column is read with, when the settings don't say.
import type { ColumnType } from "../../rows/index.js";
import { type DateOrder, type DecimalMark, overturned } from "./conventions.js";
import type { Evidence } from "./evidence.js";

/** A column of numbers or of dates. */
export interface Witness<Convention extends DecimalMark | DateOrder> {
  name: string;
  evidence: Evidence;
  /** The one convention that its own values show. */
  shown: Convention | undefined;
  /** What the last run read it with. */
  was: Convention | undefined;
  /** The type that earlier runs inferred. */
  inferredType?: ColumnType;
}

type AnyWitness = Witness<DecimalMark | DateOrder>;

/** The column was read in one way, and now shows another: the file may have been saved in another language. */
function hasTurned({ shown, was }: AnyWitness): boolean {
  return shown !== undefined && was !== undefined && was !== shown;
}

/**
 * Another column is never enough to decide: what it shows must be what the last run found, or else what the file's
 * dialect suggests. `agrees` says whether that is so.
 */
function borrowed<Convention extends DecimalMark | DateOrder>(
  { was }: Witness<Convention>,
  peers: readonly Witness<Convention>[],
  agrees: (peer: Witness<Convention>) => boolean,
): Convention | undefined {
  const turned = peers.some((peer) => peer.was === was && hasTurned(peer));
  if (was && !turned && peers.some((peer) => peer.shown === was)) return was;
  const only = peers.find((peer) => peer.shown)?.shown;
  if (!only || peers.some(({ shown }) => shown && shown !== only)) return undefined;
  if (was && was !== only && !turned) return undefined;
  return peers.some((peer) => peer.shown && agrees(peer)) ? only : undefined;
}

/** A destination is `lenient`: what is written to it follows any of its columns, so it is read back in that way. */
export function markOf(
  column: Witness<DecimalMark>,
  peers: readonly Witness<DecimalMark>[],
  delimiter: string | undefined,
  lenient: boolean,
): DecimalMark | undefined {
  if (column.evidence.proven?.size) return column.shown;
  const usual = delimiter === ";" ? "," : ".";
  // Semicolons also come with points, and reading 1.250 so leaves it as it is written.
  const keeps = ({ shown, evidence }: AnyWitness) =>
    shown === "." && evidence.firm && !column.evidence.styles?.has(",");
  const mark = borrowed(column, peers, (peer) => lenient || peer.shown === usual || keeps(peer) === true);
  if (mark || delimiter !== ",") return mark;
  // Commas between the cells stand for a decimal point, unless something speaks against it.
  const { was, inferredType, evidence } = column;
  if (peers.some((peer) => peer.shown === "," && (was !== "." || hasTurned(peer)))) return undefined;
  const onlyCommas = evidence.styles?.has(",") && !evidence.styles.has(".");
  return onlyCommas && (was === "," || inferredType === "decimal") ? undefined : ".";
}

/** One program writes all its dates with one separator, and either with zeros in front or without. */
function areWrittenAlike(a: AnyWitness, b: AnyWitness): boolean {
  const styles = new Set([...(a.evidence.styles ?? []), ...(b.evidence.styles ?? [])].join(""));
  return [...styles].filter((style) => /\D/.test(style)).length === 1 && !(styles.has("0") && styles.has("1"));
}

export function orderOf(
  column: Witness<DateOrder>,
  peers: readonly Witness<DateOrder>[],
  lenient: boolean,
): DateOrder | undefined {
  const { proven, styles } = column.evidence;
  if (proven?.size) return column.shown;
  const order = borrowed(column, peers, (peer) => lenient || areWrittenAlike(column, peer));
  const dotted = styles?.size && [...styles].every((style) => style.startsWith("."));
  return order ?? (dotted && column.was !== "mdy" ? "dmy" : undefined);
}

/** One mistyped value would change what a whole column means, so it takes as many as it would change. */
export function refuseThinProof(
  place: string,
  column: AnyWitness,
  peers: readonly AnyWitness[],
  to: DecimalMark | DateOrder,
): void {
  const { doubts } = column.evidence;
  if (!column.was || column.was === to || !doubts) return;
  const proofs = peers.flatMap((peer) => (peer.shown === to && peer.was !== to && peer.evidence.proofs) || []);
  const [proof] = proofs;
  if (!proof || proofs.reduce((sum, { count }) => sum + count, 0) >= doubts.count) return;
  const setting = to === "." || to === "," ? "decimal" : "dateOrder";
  throw overturned(place, { column: column.name, setting, to, proof: proof.first, doubt: doubts.first });
}
