import { RowtrailError } from "../base/index.js";
import { followWaits, waitReporter } from "../connectors/index.js";
import type { StagingProgress } from "../history/index.js";
import { type Lease, type Store, type StoreWait, sessionName, stoppedBy } from "../store/index.js";
import { NO_PROGRESS, type Run } from "./runs.js";
import { cancelledBy, saveProgress } from "./saved-progress.js";
import type { Progress, RunStage } from "./tables.js";

export interface ProgressTracker {
  update(change: Partial<Progress>): void;
  /** Also where a run notices at the latest that it should stop. */
  enter(stage: RunStage): Promise<void>;
  /** For one of several tables that are read at once. The run's figures are their sums. */
  ofTable(pipelineId: number): StagingProgress;
  /** A group's tables' own figures. */
  tables: ReadonlyMap<number, Progress>;
  /** Saves the last figures. */
  stop(): Promise<void>;
}

const TICK_MS = 200;

/**
 * Lets others follow and cancel a run, and gives the lease to work under, which stops with it. Without a run, as in a
 * dry run, only the caller sees the progress.
 */
export function track(store: Store, held: Lease, run: Run | undefined, options: WorkOptions) {
  const cancel = new AbortController();
  const lease = stoppedBy(held, cancel.signal, options.signal);
  const { signal } = lease;
  const spent = { ...run?.stageMilliseconds };
  let current: Progress & { stage: RunStage } = {
    ...(run?.progress ?? NO_PROGRESS),
    waitingFor: null,
    stage: run?.stage ?? "WAITING",
  };
  let saved = current;
  let since = performance.now();
  let exchanges = Promise.resolve();

  async function exchange(): Promise<void> {
    if (!run) return;
    if (saved !== current) {
      saved = current;
      await saveProgress(store.sql, lease, { ...saved, runId: run.id, pipelineId: run.pipelineId }, spent);
    }
    const by = await cancelledBy(store.sql, run.id);
    if (by !== null) cancel.abort(new RowtrailError("CANCELLED", `Cancelled by ${by}.`));
  }
  // Progress is a courtesy: if the store is away, the run's own next write says so.
  const report = () => {
    exchanges = exchanges.then(exchange).catch(() => {});
    return exchanges;
  };
  let reporting = false;
  const ticks = setInterval(async () => {
    if (reporting) return;
    reporting = true;
    await report();
    reporting = false;
  }, TICK_MS);
  function update(change: Partial<typeof current>): void {
    current = { ...current, ...change };
    options.onProgress?.(current);
  }
  followWaits(signal, (waitingFor) => update({ waitingFor }));
  const reportStoreWait = waitReporter(signal);
  function onStoreWaits(waits: StoreWait[]): void {
    const ours = waits.find(({ session }) => session === sessionName(lease.ownerId, lease.token));
    reportStoreWait(ours ? `${ours.what}, in the store` : null);
  }
  store.waits.add(onStoreWaits);
  function leaveStage(next: RunStage): Promise<void> {
    const now = performance.now();
    if (current.stage !== "WAITING") spent[current.stage] = (spent[current.stage] ?? 0) + Math.round(now - since);
    since = now;
    update({ stage: next });
    return report();
  }
  const tables = new Map<number, Progress>();
  const sums = { rowsRead: 0, chunksStaged: 0, chunksReused: 0 };
  function ofTable(pipelineId: number): StagingProgress {
    if (pipelineId === lease.pipelineId) return progress;
    return {
      update(change) {
        const before = tables.get(pipelineId) ?? NO_PROGRESS;
        const after = { ...before, ...change };
        tables.set(pipelineId, after);
        for (const name of ["rowsRead", "chunksStaged", "chunksReused"] as const)
          sums[name] += after[name] - before[name];
        update({ ...sums, rowsExpected: null });
      },
      enter: async () => signal.throwIfAborted(),
    };
  }

  const progress: ProgressTracker = {
    update,
    ofTable,
    tables,
    async enter(stage) {
      await leaveStage(stage);
      signal.throwIfAborted();
    },
    stop() {
      clearInterval(ticks);
      store.waits.delete(onStoreWaits);
      current = { ...current, waitingFor: null };
      return leaveStage(current.stage);
    },
  };
  return { lease, progress };
}

/** What a caller may say about work on a pipeline. */
export interface WorkOptions {
  /** Stops the work promptly, leaving nothing half done. */
  signal?: AbortSignal;
  onProgress?(progress: Progress & { stage: RunStage }): void;
  /** Called once if another process has the pipeline. It may throw to give up. */
  onWait?(): void;
  /** Called when that wait has ended, before any work. It may throw too. */
  onTurn?(): Promise<void>;
  /** Where a Static diff destination prints. */
  print?(line: string): void;
}
