export { foreseeCascades } from "./cascades.js";
export {
  type CopyCause,
  type CountedCopy,
  commitFound,
  findCopy,
  type KeptRow,
  keptRowJson,
  keptRows,
  listCopies,
  pruneCopies,
} from "./copies.js";
export { acceptColumns, approvesRestoredKeys, decideGroups, holdAgain, recountRun } from "./decisions.js";
export { deliver, replayIntent } from "./deliver.js";
export { type Delivery, forgetDestination, hasOwnDiff, NOWHERE, openIntent, recordOwnDiff } from "./deliveries.js";
export {
  changeRenderer,
  DOCUMENT_VERSION,
  type DocumentLists,
  renderDocument,
  writeDocuments,
} from "./documents/render.js";
export {
  type DocumentPart,
  documentsOfRuns,
  documentWarnings,
  MAX_DOCUMENT_BYTES,
  MAX_DOCUMENT_CHANGES,
  pendingDocuments,
  rowOverhead,
  type StoredDocument,
} from "./documents/stored.js";
export { copiesOf } from "./erase/copies.js";
export { deleteDueErasures, deleteErased, refuseUnintended } from "./erase/delete.js";
export { deleteEntries, emptiedRuns, uncountRow } from "./erase/plans.js";
export { batchOf, openSearches, type Wanted } from "./erase/rows.js";
export { rememberSpelling } from "./erase/spelling.js";
export { distinctReasons, gate, isGated, judge } from "./gate.js";
export { readGateMemory, saveGateMemory } from "./gate-memory.js";
export { recordRestore } from "./gating.js";
export { refuseSharedRows } from "./neighbours.js";
export { type Outcome, outcomesOf } from "./outcomes.js";
export { destinationRows } from "./planner/destination-rows.js";
export { foundLayout, requireFound } from "./planner/found.js";
export { draftAgainst, isAdopting } from "./planner/from-destination.js";
export { countChangedColumns, countSelected } from "./plans/counts.js";
export { commitDraft, createDraft, type Draft, discardDraft } from "./plans/drafts.js";
export { layoutOfGroup, type PlannedChange, plannedChanges } from "./plans/entries.js";
export {
  countIn,
  groupsOfRun,
  openGroups,
  type PlanGroup,
  type PlanState,
  planStats,
  type Selection,
  selectGroups,
  shownGroups,
} from "./plans/groups.js";
export { deleteExpiredEntries, expiredGroups, type Horizon } from "./plans/prune.js";
export { recheck } from "./recheck.js";
export { destinationOf, openTarget, requirePlannedDestination, storesRows, type Target } from "./target.js";
