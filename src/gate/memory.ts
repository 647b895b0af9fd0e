// What the gate remembers between runs, so that a loss can't pass in small steps.

import type { ColumnType } from "../rows/index.js";
import type { SourceMarks } from "./source.js";

export interface ApprovedColumn {
  name: string;
  /** As in `Column`. */
  id?: string;
  type: ColumnType;
  inferred: boolean;
  /** How many rows have a value in it that isn't blank. */
  filled: number;
  /** Out of how many. */
  rows?: number;
}

/** A column at its fullest, and the share of rows that had a value at its emptiest. */
export interface Filling {
  name: string;
  filled: number;
  rows: number;
  leastShare: number;
}

/** The table before a delivery, or at its extremes before all those of one hour. */
export interface Sample {
  /** Milliseconds since 1970. */
  at: number;
  rows: number;
  columns: Filling[];
}

export interface GateMemory {
  /** Oldest first. */
  samples: Sample[];
  /** How a person last settled each column's loss of values. */
  settled: { name: string; approved: boolean }[];
  source: SourceMarks;
}

export const NO_MEMORY: GateMemory = { samples: [], settled: [], source: {} };

const DELIVERIES = 10;
const HOUR = 3_600_000;

export function sampleOf(at: number, rows: number, columns: readonly ApprovedColumn[]): Sample {
  const fillings = columns.map(({ name, filled, rows: of = rows }) => ({
    name,
    filled,
    rows: of,
    leastShare: of === 0 ? 1 : filled / of,
  }));
  return { at, rows, columns: fillings };
}

/** One sample with the extremes of several. */
export function extremes(samples: readonly Sample[]): Sample {
  const columns = new Map<string, Filling>();
  for (const filling of samples.flatMap((sample) => sample.columns)) {
    const known = columns.get(filling.name) ?? filling;
    const leastShare = Math.min(known.leastShare, filling.leastShare);
    columns.set(filling.name, { ...(filling.filled >= known.filled ? filling : known), leastShare });
  }
  const most = (part: "at" | "rows") => Math.max(0, ...samples.map((sample) => sample[part]));
  return { at: most("at"), rows: most("rows"), columns: [...columns.values()] };
}

/** The last 10 deliveries, and all of the last 24 hours. Those before the last 10 are merged by the hour. */
export function recent(samples: readonly Sample[], now: number): Sample[] {
  const earlier = samples.slice(0, -DELIVERIES).filter(({ at }) => at >= now - 24 * HOUR);
  const hourOf = ({ at }: Sample) => Math.floor(at / HOUR);
  const hours = [...new Set(earlier.map(hourOf))];
  return [
    ...hours.map((hour) => extremes(earlier.filter((sample) => hourOf(sample) === hour))),
    ...samples.slice(-DELIVERIES),
  ];
}

export interface Settlement {
  approved: boolean;
  /** The decision covered deletes. */
  deletes: boolean;
  /** The columns whose holds it settled. */
  columns: readonly string[];
  /** What the source was like, if the decision left nothing held. */
  source: SourceMarks | undefined;
}

/** Counting starts again from what a person has seen. */
export function afterDecision(memory: GateMemory, { approved, deletes, columns, source }: Settlement): GateMemory {
  const others = ({ name }: { name: string }) => !columns.includes(name);
  return {
    samples: memory.samples.map((sample) => ({
      at: sample.at,
      rows: approved && deletes ? 0 : sample.rows,
      columns: sample.columns.filter(others),
    })),
    settled: [...memory.settled.filter(others), ...columns.map((name) => ({ name, approved }))],
    source: (approved && source) || memory.source,
  };
}
