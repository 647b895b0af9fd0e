export { pipelineError } from "./attempt.js";
export { type Checked, checkPipeline } from "./check.js";
export { concealed, concealing } from "./conceal/conceal.js";
export { causesOf } from "./conceal/server-words.js";
export type { Leased, RunContext, WorkOptions } from "./context.js";
export { type Decision, decide } from "./decide.js";
export { type DryRun, dryRun } from "./dry-run.js";
export { type Holds, readHolds, shownCascades } from "./holds.js";
export {
  discardLeftovers,
  type NextRun,
  namesWithPendingDocuments,
  nextRuns,
  pipelinesWithLeftovers,
} from "./outstanding.js";
export { createContext } from "./progress.js";
export { applyRetention } from "./retention.js";
export {
  findRun,
  listRuns,
  NO_PROGRESS,
  type Progress,
  RUN_STATUSES,
  type Run,
  type RunStage,
  type RunStatus,
  readRun,
  runsById,
  runsByShortId,
  unfinishedRuns,
} from "./runs.js";
export { PROGRESS_CHANNEL } from "./saved-progress.js";
export { saveSchedule, scheduledPipelines, setPaused, storeTime } from "./schedules.js";
export { cancelRun, finishRun, queueRun, type RunRequest, refuseDuringRestore } from "./states.js";
export { attemptNextRun, reportOn, retryDocuments, syncNow } from "./sync.js";
export { destinationWarnings, erasureWarnings } from "./warnings.js";
