import { type AnswerOf, askRuns, type ItemOf } from "../app/index.js";
import { visible } from "../base/index.js";
import type { RunStatus } from "../runs/index.js";
import { type ListOptions, listing, printNewest } from "./lists.js";
import { withAnswer } from "./service.js";
import { describeStats, describeStatus } from "./summaries.js";
import { colours, time } from "./text.js";

type Listed = ItemOf<AnswerOf<typeof askRuns>>;

function describeWork({ snapshot, restoredSnapshot, revertedRun }: Listed): string {
  if (revertedRun !== null) return `reverts run ${revertedRun.slice(0, 8)}`;
  return restoredSnapshot === null ? String(snapshot ?? "") : `restores ${restoredSnapshot}`;
}

function cells(listed: Listed) {
  const { run, status, triggeredBy, queuedAt, startedAt, stats, error, waitingFor } = listed;
  const waiting = waitingFor ? visible(`waiting for ${waitingFor}`) : undefined;
  return [
    run,
    time(startedAt ?? queuedAt),
    describeStatus(status),
    describeWork(listed),
    visible(triggeredBy),
    error === null ? (waiting ?? (stats ? describeStats(stats) : "")) : colours.red(visible(error)),
  ];
}

export function runs(pipeline: string, options: ListOptions & { status?: RunStatus }): Promise<void> {
  return withAnswer(options, askRuns, { ...listing(options), pipeline }, (found) =>
    printNewest(found, options, {
      headings: ["Run", "Started", "Status", "Snapshot", "By", "Result"],
      cells,
      toJson: ({ waitingFor: _, ...run }) => run,
      none: "There are no such runs.",
    }),
  );
}
