// A run's states, the events that move it between them, and what each does to the table of runs.
//
//   QUEUED ⇄ RUNNING → SUCCEEDED, FAILED, CANCELLED
//               ⇅
//             HELD → REJECTED, SUPERSEDED, SUCCEEDED

import type { ChangeStats } from "../rows/index.js";
import { type Evolve, eventMaker, projectedRows, projectedState } from "../store/index.js";
import type { groupSnapshots, RunStatus, runs } from "./tables.js";

/** What may follow each status. The runs of a group's tables move with the group's. An approval sets the newest gated run going again, however that had ended. */
export const NEXT_STATUSES: Record<RunStatus, readonly RunStatus[]> = {
  QUEUED: ["RUNNING", "CANCELLED"],
  // It is queued again when it is handed back, or meets a passing fault.
  RUNNING: ["RUNNING", "QUEUED", "HELD", "SUCCEEDED", "FAILED", "CANCELLED"],
  // It succeeds without running again when an erasure takes its last held change.
  HELD: ["RUNNING", "REJECTED", "SUPERSEDED", "SUCCEEDED"],
  SUCCEEDED: ["RUNNING"],
  REJECTED: ["RUNNING"],
  SUPERSEDED: [],
  CANCELLED: ["RUNNING"],
  FAILED: ["RUNNING"],
};

export const RUN_STATUSES = Object.keys(NEXT_STATUSES) as RunStatus[];

type RunRow = Omit<typeof runs.$inferSelect, "pipelineId">;
type Figures = Partial<Pick<RunRow, "progress" | "stageMilliseconds">>;

export interface RunEvents {
  RunQueued: { triggeredBy: string; reconcile: boolean; sequence: number; parentId?: string };
  /** A later request, which the waiting run serves too, asked for the destination to be read. */
  RunReconcileRequested: { by: string };
  /** Also when a decision sets a run going again, to deliver. */
  RunStarted: { triggeredBy: string; attempts: number; first?: boolean; reopened?: boolean };
  /** Its process died, and another goes on with it. */
  RunTakenOver: { attempts: number };
  RunCancelRequested: { by: string };
  /** It waits for another attempt. The note says why. */
  RunRequeued: { attempts: number } & Figures;
  /** It ended, or is held. The note is the error. */
  RunFinished: { status: RunStatus; supersededBy?: string; cancelledBy?: string } & Figures;
  /** All of a group's tables were sealed. */
  GroupSealed: { number: number };
  /** Sums up what the gate holds in a group's tables. */
  GroupHeld: { reasons: string[]; stats: ChangeStats; newHold: boolean };
  /** Sums up one person's approvals in a group's tables that wait for more. */
  GroupApproved: { by: string; stats: ChangeStats; given: number; needed: number };
  SchedulePauseChanged: { paused: boolean; by: string };
}

const run = projectedRows<RunRow>("runs", "run", "id");
const snapshot = projectedRows<Omit<typeof groupSnapshots.$inferSelect, "pipelineId">>(
  "group_snapshots",
  "group snapshot",
  "number",
  true,
);
export const pauseOf = projectedState("pauses", "schedule", { paused: false });

export const RUN_PROJECTIONS = [run.projection, snapshot.projection, pauseOf.projection];

const UNSTARTED = {
  startedAt: null,
  finishedAt: null,
  attempts: 0,
  supersededBy: null,
  cancelledBy: null,
  progress: null,
};

export const evolveRuns: Evolve<RunEvents> = {
  RunQueued: ({ runId, at, data }) => [
    run.add({
      id: runId ?? "",
      status: "QUEUED",
      queuedAt: at,
      parentId: null,
      ...data,
      ...UNSTARTED,
      stageMilliseconds: {},
    }),
  ],
  RunReconcileRequested: ({ runId }) => [run.set(runId, { reconcile: true })],
  RunStarted: ({ runId, at, data: { attempts, first, reopened } }) => [
    run.set(runId, {
      status: "RUNNING",
      attempts,
      ...(first && { startedAt: at }),
      ...(reopened && { finishedAt: null, cancelledBy: null }),
    }),
  ],
  RunTakenOver: ({ runId, data }) => [run.set(runId, data)],
  RunCancelRequested: ({ runId, data }) => [run.set(runId, { cancelledBy: data.by })],
  RunRequeued: ({ runId, data }) => [run.set(runId, { ...data, status: "QUEUED" })],
  RunFinished: ({ runId, at, data }) => [
    run.set(runId, { cancelledBy: null, ...data, finishedAt: data.status === "HELD" ? null : at }),
  ],
  GroupSealed: ({ runId, at, data }) => [snapshot.add({ number: data.number, runId: runId ?? "", createdAt: at })],
  GroupHeld: () => [],
  GroupApproved: () => [],
  SchedulePauseChanged: ({ data }) => [pauseOf.set({ paused: data.paused })],
};

export const runEvent = eventMaker(evolveRuns);
