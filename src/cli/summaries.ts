import { counted } from "../base/index.js";
import { type ChangeStats, totalChanges } from "../rows/index.js";
import type { RunStatus } from "../runs/index.js";
import { colours } from "./text.js";

const { green, yellow, red, dim } = colours;
const STATUS_COLOURS: Partial<Record<RunStatus, typeof dim>> = { SUCCEEDED: green, HELD: yellow, FAILED: red };

export function describeStats(stats: ChangeStats): string {
  if (totalChanges(stats) === 0) return "no changes";
  const counts = [
    stats.inserts > 0 && green(counted(stats.inserts, "insert")),
    stats.updates > 0 && yellow(counted(stats.updates, "update")),
    stats.deletes > 0 && red(counted(stats.deletes, "delete")),
  ];
  return counts.filter(Boolean).join(", ");
}

export function describeStatus(status: RunStatus): string {
  return (STATUS_COLOURS[status] ?? String)(status.toLowerCase());
}
