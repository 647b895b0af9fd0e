export { exportStore } from "./backup/export.js";
export { frameWriter, readFrames } from "./backup/frames.js";
export { importStore } from "./backup/import.js";
export { listTables, storedFormat } from "./backup/tables.js";
export { copyTuples, int32Bytes, tuple } from "./binary-copy.js";
export {
  advanceNotices,
  claimNews,
  type NoticeCursor,
  type NoticeEvent,
  namesWithNews,
  postponeNotices,
  startNotices,
  stopNotices,
} from "./cursors.js";
export { isEmbeddedOpen } from "./embedded/in-use.js";
export { explainStoreError } from "./errors.js";
export type {
  BlankedVersions,
  DecisionEvent,
  EventData,
  EventType,
  GateVerdict,
  NewEvent,
  PipelineEvent,
  RecordedSelection,
} from "./event-types.js";
export {
  appendEvents,
  decisionsById,
  decisionsOfRuns,
  type EventFilter,
  newestPosition,
  readEvents,
  recentDecisions,
  storableText,
} from "./events.js";
export { isLeaseFree, type Lease, pauseHolder, sessionName, withLease } from "./leases.js";
export { listenForNotices } from "./listening.js";
export { lockStore } from "./locks.js";
export { newestFormat } from "./migrate.js";
export { isPooled, POOLED_POLL_MS } from "./pooler.js";
export { CONNECT_SECONDS, scout, storeParameters } from "./server.js";
export { type StoreWait, watchConnection } from "./silence.js";
export {
  type Db,
  json,
  only,
  openExistingStore,
  openStore,
  type Sql,
  type Store,
  type StoreOptions,
  type Transaction,
} from "./store.js";
export { copies } from "./tables/copies.js";
export { checkpoints, chunks, snapshots } from "./tables/history.js";
export { pipelines, runs } from "./tables/pipelines.js";
export { deliveries, diffDocuments, planGroups } from "./tables/plans.js";
