import type { PipelineConfig } from "../config/index.js";
import type { Lease, Store } from "../store/index.js";
import type { ProgressTracker } from "./progress.js";
import type { Progress, RunStage } from "./runs.js";

/** What a caller may say about work on a pipeline. */
export interface WorkOptions {
  /** Stops the work promptly, leaving nothing half done. */
  signal?: AbortSignal;
  onProgress?(progress: Progress & { stage: RunStage }): void;
  /** Called once if another process has the pipeline. It may throw to give up. */
  onWait?(): void;
  /** Where a Static diff destination prints. */
  print?(line: string): void;
}

/** A pipeline whose turn we have. */
export interface Leased {
  store: Store;
  config: PipelineConfig;
  lease: Lease;
}

/** What every stage of a run needs. */
export interface RunContext extends Leased {
  progress: ProgressTracker;
  /** Aborts when the caller stops, the run is cancelled, or the lease is lost. */
  signal: AbortSignal;
  print(line: string): void;
}
