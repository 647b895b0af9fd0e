export {
  ANYONE_HERE,
  type Approval,
  hasApproved,
  isEnough,
  isExcluded,
  type Person,
  type Quorum,
  quorumOf,
  withApproval,
} from "./approvals.js";
export { cascadeHold, coveredBy, type SideEffect, seenByAll } from "./cascades.js";
export { asksAgain, type ColumnHold, columnsAfterRejection, effectOf } from "./guards.js";
export { type ApprovedColumn, afterDecision, type GateMemory, NO_MEMORY, type Sample } from "./memory.js";
export { CHECKS, type GatePolicy, type Threshold } from "./policy.js";
export { currentReasons } from "./reasons.js";
export {
  type Disposition,
  type GatedChange,
  judgeChange,
  looksAtFields,
  RISKS,
  type Risk,
  succeeding,
} from "./rules.js";
export { type Signs, watchChanges } from "./signs.js";
export { type FileEnd, isOlder, partLostLineEnd, type SourceMarks } from "./source.js";
export { respellingCounter } from "./spellings.js";
export { judgePlan } from "./verdict.js";
