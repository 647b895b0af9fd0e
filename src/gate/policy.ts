import type { ChangeKind } from "../rows/index.js";

/** A count or an amount (`50`), or a share (`10%`), as a plain decimal. */
export interface Threshold {
  value: string;
  percent: boolean;
}

export interface GateRule {
  name: string;
  action: "hold" | "approve";
  kinds?: ChangeKind[];
  /** At least one of these columns changed. */
  columns?: string[];
  /** No column outside these changed. */
  onlyColumns?: string[];
  /** A number (in `columns`, if given) moved by more than this. */
  changedByMoreThan?: Threshold;
}

/** The checks that a pipeline can do without. */
export const CHECKS = ["adoption", "olderSource", "cutOff", "respeltKeys"] as const;
export type Check = (typeof CHECKS)[number];

export interface GatePolicy {
  mode: "auto" | "manual" | "off";
  /** Left out, a limit has its default. */
  maxDeletes?: Threshold;
  maxUpdates?: Threshold;
  maxInserts?: Threshold;
  /** These may lose their values, or the last digits of them. */
  exemptColumns: string[];
  exemptChecks: Check[];
  rules: GateRule[];
  /** How many different people must approve a held change. Left out, one. */
  approvals?: number;
  requireComment?: boolean;
}
