export { eraseRow, readmitRow } from "./erase/erase.js";
export { previewErasure, previewInStore } from "./erase/preview.js";
export { checkReason, type Erased, type ErasedTable } from "./erase/request.js";
export type { Erasure } from "./erase/store.js";
export { EVENT_TYPES, type EventData, type EventType, type PipelineEvent, readEvents } from "./events.js";
export { rebuildStore } from "./rebuild.js";
export { requireRestorable, restore } from "./restore.js";
export { previewRevert, type RevertedTable, revert } from "./revert.js";
export { compareStates, type StateComparison, stateChanges, stateStats } from "./states/compare.js";
export { comparisonCsv, stateCsv } from "./states/csv.js";
export {
  countStateRows,
  groupStateAt,
  hasReadOrder,
  reachOf,
  rowsInKeyOrder,
  type Side,
  stateAt,
  stateInGroup,
  stateRow,
  stateRows,
  type TableState,
} from "./states/states.js";
export { relatedRows, relatedStory, type Story } from "./story.js";
export { readHeads } from "./verify/heads.js";
export { type Verified, verify } from "./verify/verify.js";
