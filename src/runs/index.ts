export { pipelineError } from "./attempt.js";
export { type Checked, checkPipeline } from "./check.js";
export { decide } from "./decide.js";
export { type DryRun, dryRun } from "./dry-run.js";
export { type Holds, readHolds } from "./holds.js";
export {
  discardLeftovers,
  type NextRun,
  namesWithPendingDocuments,
  nextRuns,
  pipelinesWithLeftovers,
} from "./outstanding.js";
export { track, type WorkOptions } from "./progress.js";
export { applyRetention } from "./retention.js";
export {
  findRun,
  listRuns,
  NO_PROGRESS,
  pendingRestore,
  type Run,
  readRun,
  runsById,
  runsByShortId,
  unfinishedRuns,
} from "./runs.js";
export { evolveRuns, RUN_PROJECTIONS, RUN_STATUSES, type RunEvents } from "./states.js";
export { attemptNextRun, reportOn, retryDocuments, syncNow } from "./sync.js";
export type { Progress, RunStage, RunStatus } from "./tables.js";
export {
  cancelRun,
  isPaused,
  pauseChanged,
  queueRun,
  type RunRequest,
  refuseDuringRestore,
  runFinished,
  runQueued,
  runStarted,
} from "./transitions.js";
export { warningsOf } from "./warnings.js";
