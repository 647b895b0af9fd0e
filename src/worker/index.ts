export { waitingTasks } from "./jobs.js";
export { openJobsPool } from "./jobs-pool.js";
export { createLogger, type Logger } from "./logger.js";
export { renderMetrics } from "./metrics.js";
export { prepareQueue, triggerSync } from "./queue.js";
export { nextTime, registerSchedules, setSchedulePaused } from "./schedules.js";
export { forgetTotals } from "./totals.js";
export { startWorker } from "./worker.js";
export { startWorkerThread } from "./worker-thread.js";
