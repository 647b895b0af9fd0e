export {
  type Asker,
  keepsAccess,
  may,
  type Permission,
  permissionsOf,
  permitted,
  requirePermission,
  sees,
  type Viewer,
  withGrants,
} from "./access.js";
export { decideRun, previewRun, withdrawDecision } from "./decide.js";
export { eraseByKey, readmitByKey } from "./erase.js";
export { feedCursor, feedPlace } from "./feed.js";
export { encodeKey, encodeSelection, type GivenSelection, parseKey } from "./keys.js";
export {
  configuredPipeline,
  type KnownPipeline,
  refuseUnknownTable,
  requireTable,
  storedPipeline,
  storedRun,
  storedTable,
  tableOfGroup,
} from "./names.js";
export { shownComment, shownError, shownLabel, shownReasons } from "./notes.js";
export { pauseSchedule, queueSync, stopRun } from "./queue.js";
export { reloadConfiguration } from "./reload.js";
export { restoreSnapshot, revertRun } from "./restore.js";
export { labelSnapshot, setRetention } from "./retention.js";
export { keysOfRow, rowsRelatedTo, type TablePicker, tablePicker } from "./story.js";
export { syncPipeline } from "./sync.js";
export { type Verification, verifyPipeline } from "./verify.js";
