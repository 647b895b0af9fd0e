// Approvals that wait for more, in words.

import type { TableReport } from "../app/index.js";
import { counted, visible } from "../base/index.js";
import { totalChanges } from "../rows/index.js";
import { describeStats } from "./summaries.js";

export function approvalLines({ approvals = [] }: Pick<TableReport, "approvals">): string[] {
  return approvals.map(({ approvedBy, needed, stats, columnHolds }) => {
    const what = [
      ...(totalChanges(stats) > 0 ? [describeStats(stats)] : []),
      ...(columnHolds > 0 ? [counted(columnHolds, "column hold")] : []),
    ];
    const who = `${approvedBy.length} of ${needed} (${visible(approvedBy.join(", "))})`;
    const next = approvedBy.length < needed ? "" : ". Approve again once all that they need is approved";
    return `  Approved ${who}, and not delivered yet: ${what.join(" and ")}${next}`;
  });
}
