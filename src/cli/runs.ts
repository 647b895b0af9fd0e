import { storedPipeline } from "../app/index.js";
import { visible } from "../base/index.js";
import { listRuns, type Run, type RunStatus, restoredBy } from "../runs/index.js";
import { keysetBatches } from "../store/index.js";
import { batchSizeOf, type ListOptions, printNewest } from "./lists.js";
import { withProjectToRead } from "./project.js";
import { describeStats, describeStatus } from "./summaries.js";
import { colours, time } from "./text.js";

function toJson(run: Run) {
  const { id, status, triggeredBy, queuedAt, startedAt, finishedAt, snapshot, revertedRun } = run;
  const goal = { snapshot, restoredSnapshot: restoredBy(run), revertedRun };
  const ending = { stats: run.stats, supersededBy: run.supersededBy, error: run.error };
  return { run: id, status, triggeredBy, queuedAt, startedAt, finishedAt, ...goal, ...ending };
}

function describeWork({ snapshot, restoredSnapshot, revertedRun }: Run): string {
  if (revertedRun !== null) return `reverts run ${revertedRun.slice(0, 8)}`;
  return restoredSnapshot === null ? String(snapshot ?? "") : `restores ${restoredSnapshot}`;
}

function cells(run: Run) {
  const { id, status, triggeredBy, queuedAt, startedAt, stats, error, progress } = run;
  const waiting =
    status === "RUNNING" && progress?.waitingFor ? visible(`waiting for ${progress.waitingFor}`) : undefined;
  return [
    id,
    time(startedAt ?? queuedAt),
    describeStatus(status),
    describeWork(run),
    visible(triggeredBy),
    error === null ? (waiting ?? (stats ? describeStats(stats) : "")) : colours.red(visible(error)),
  ];
}

export function runs(name: string, options: ListOptions & { status?: RunStatus }): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const { id } = await storedPipeline(project, name);
    const read = (last: Run | undefined, limit: number) =>
      listRuns(project.store.sql, id, { status: options.status, before: last?.sequence, limit });
    await printNewest(keysetBatches(read, batchSizeOf(options)), options, {
      headings: ["Run", "Started", "Status", "Snapshot", "By", "Result"],
      cells,
      toJson,
      none: "There are no such runs.",
    });
  });
}
