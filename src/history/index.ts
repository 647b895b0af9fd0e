export { blankedVersions, packIds, unpackIds } from "./blanked.js";
export { type Chunk, listChunks, versionIdsOf } from "./chunks.js";
export {
  type Comparison,
  compare,
  comparedChanges,
  comparedColumns,
  comparedStats,
  diffOf,
  pairsBetween,
} from "./comparisons.js";
export { type ChangeFilter, createDiffer } from "./differ.js";
export { erasureDigest, noteDigest, SALT_BYTES, snapshotDigest, VERSION_BLOCK, versionDigest } from "./digests.js";
export {
  type ErasedKeys,
  type ErasureState,
  erasuresOf,
  isErased,
  keyHmac,
  meetsErased,
  readErasedKeys,
  readErasures,
  recordErasedGone,
  recordErasedInDestination,
  recordSpelling,
} from "./erasures.js";
export { exportCsv } from "./export.js";
export { filledSlots } from "./filled.js";
export { type Boundary, type History, layoutAt, openHistory } from "./history.js";
export { assignSlots, decodeRow, type Layout, rowEncoder, type StoredColumn, slotsOf } from "./layouts.js";
export { decodeManifest, manifestDigest } from "./manifests.js";
export { Mentions } from "./mentions.js";
export { withoutErasedKeys } from "./notes.js";
export { firstPage, keysetBatches, type Page } from "./pages.js";
export {
  findConfigured,
  findPipeline,
  forgetUnusedPipeline,
  listPipelines,
  lockPipeline,
  type Pipeline,
  readPipeline,
  registerPipeline,
} from "./pipelines.js";
export { mergeObstacles, type PruneMark, saveMark, stillValid } from "./prune/mark.js";
export { type Blanked, blankSuperseded, type Sweep, supersededBy } from "./prune/versions.js";
export { rowNumberer } from "./read/row-keys.js";
export { shapeRead } from "./read/shape.js";
export { type Earlier, readSource } from "./read/source.js";
export { allowRemoval, changeRetention, pastRetention, pinSnapshot, purgeSnapshots } from "./retention.js";
export { idsBetween, type RowEvent, type RowEventFilter, rowEvents } from "./row-events.js";
export { historyWith, type StagedSnapshot, sealSnapshot } from "./seal.js";
export { rowsByKey, rowsByPrefix, rowsInOrder, type SnapshotRow } from "./snapshot-rows.js";
export {
  findSnapshot,
  readSnapshot,
  requireSnapshot,
  retainedSnapshots,
  type Snapshot,
  snapshotsByNumber,
} from "./snapshots.js";
export { tidyFingerprints } from "./stage/fingerprints.js";
export { stage } from "./stage/stage.js";
export { discardStaging, readCheckpoints, writeStaged } from "./stage/write.js";
export { storageBytes } from "./storage.js";
export {
  bySize,
  CHANGE_OF,
  type DataOf,
  loadData,
  type Version,
  type VersionKind,
  versionColumns,
  versionsById,
  versionsByKey,
  versionsWithIds,
} from "./versions.js";
