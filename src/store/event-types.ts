import type { PlanState } from "../delivery/index.js";
import type { Risk, SideEffect } from "../gate/index.js";
import type { ChangeKind, ChangeStats, ColumnChange } from "../rows/index.js";
import type { RunStatus } from "../runs/index.js";

export type GateVerdict = "APPROVED" | "HELD" | "REJECTED";

/** A selection as the log remembers it. Keys are only counted, so that they stay erasable. */
export interface RecordedSelection {
  keyCount?: number;
  kinds?: ChangeKind[];
  risks?: Risk[];
  rules?: string[];
  column?: string;
  state?: PlanState;
}

/** How many row versions were blanked, and which: their ids as a manifest in base64, unless there are none. */
export interface BlankedVersions {
  versions: number;
  versionIds?: string;
}

/** What each type of event says. Never a key or a value: text that may quote one goes in the event's note. */
export interface EventData {
  PipelineRenamed: { from: string; to: string };
  RunQueued: { triggeredBy: string; reconcile: boolean };
  /** Also when a decision sets a run going again, to deliver. */
  RunStarted: { triggeredBy: string };
  /** It waits for another attempt. The note says why. */
  RunRequeued: { attempts: number };
  /** It ended, or is held. The note is the error. */
  RunFinished: { status: RunStatus; supersededBy?: string; cancelledBy?: string };
  SnapshotSealed: { number: number; digest: string; rowCount: number; stats: ChangeStats };
  ColumnsChanged: { snapshot: number; changes: ColumnChange[] };
  /** The destination's witness didn't match, so the run read it. `sign` is what showed it. */
  DestinationChanged: { sign: string };
  /** The subject is the decision's id, and the note is the comment. */
  GateDecided: {
    verdict: GateVerdict;
    decidedBy: string | null;
    reasons: string[];
    stats: ChangeStats;
    /** A hold of something that wasn't held before. */
    newHold?: boolean;
    /** A hold of changes that were approved, and couldn't be delivered as they were shown. */
    again?: boolean;
    /** What foreign keys would do beyond the plan: for a hold what was found, for an approval what it allows. */
    cascades?: SideEffect[];
    selection?: RecordedSelection;
    /** The superseded run that the decision was made through. */
    through?: string;
  };
  /** The subject of these three is the delivery's id. */
  DeliveryStarted: { stats: ChangeStats; documents: string[] };
  Delivered: { stats: ChangeStats };
  /** `certain` is false when an earlier attempt may have arrived; the next run then reads the destination. */
  DeliveryRolledBack: { certain: boolean };
  DiffWritten: { document: string };
  /** The note says why the diff destination didn't take the document. */
  DiffDeferred: { document: string };
  /** `by` is null when the configuration changed it. */
  RetentionChanged: { snapshots: number; historyDays: number | null; by: string | null };
  /** `versions` counts the restatements that were blanked. */
  SnapshotPurged: { number: number } & BlankedVersions;
  SnapshotPinned: { number: number; label: string | null; by: string };
  SchedulePauseChanged: { paused: boolean; by: string };
  /** The counts are of what was blanked or deleted. The note is the reason. */
  RowErased: BlankedVersions & {
    by: string;
    /** Binds the key's HMAC and the pipeline's secret, and tells nothing about the key without them. */
    erasure: string;
    planEntries: number;
    notes: number;
    notePositions?: string;
    copies?: number;
    /** Absent in events of 1.0.0, which always kept it. */
    keepDestination?: boolean;
  };
  ErasedRowsDeleted: { rows: number };
  RowReadmitted: { by: string; erasure: string };
  HistoryPruned: { before: string; planEntries: number } & BlankedVersions;
}

export type EventType = keyof EventData;

export type NewEvent = {
  [Type in EventType]: { type: Type; data: EventData[Type]; runId?: string; subject?: string; note?: string };
}[EventType];

export type PipelineEvent = {
  [Type in EventType]: {
    position: number;
    pipelineId: number;
    runId: string | null;
    subject: string | null;
    type: Type;
    at: Date;
    data: EventData[Type];
    note: string | null;
    hash: Buffer;
  };
}[EventType];

export type DecisionEvent = Extract<PipelineEvent, { type: "GateDecided" }>;
