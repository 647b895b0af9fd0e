// What can happen to plans, deliveries and copies, and what each event does to this module's projections.

import { type Approval, NO_MEMORY, type Quorum, type Risk, type Sample, type SideEffect } from "../gate/index.js";
import { type DocumentPart, unpackIds } from "../history/index.js";
import type { ChangeKind, ChangeStats, ColumnChange } from "../rows/index.js";
import {
  type Effect,
  type Evolve,
  eventMaker,
  type Logged,
  type Patch,
  patched,
  projectedRows,
  projectedState,
} from "../store/index.js";
import type {
  baselines,
  copies,
  deliveries,
  destinations,
  diffDocuments,
  PlanState,
  planGroups,
  plans,
} from "./tables.js";

type Own<Table extends { $inferSelect: object }> = Omit<Table["$inferSelect"], "pipelineId">;
export type Baseline = Own<typeof baselines>;

export const knownDestination = projectedState<Own<typeof destinations>>("destinations", "destination", {
  plannedSnapshot: 0,
  identity: null,
  rows: 0,
  created: null,
  gatedRun: null,
  lastEntry: 0,
});
export const baselineOf = projectedState<Baseline>("baselines", "gate", {
  approvedColumns: null,
  plannedColumns: null,
  ...NO_MEMORY,
});
const plan = projectedRows<Own<typeof plans>>("plans", "plan", "runId");
const group = projectedRows<Own<typeof planGroups>>("plan_groups", "group of changes", "id");
const delivery = projectedRows<Own<typeof deliveries>>("deliveries", "delivery", "id");
const document = projectedRows<Own<typeof diffDocuments>>("diff_documents", "diff document", "uuid");
const copy = projectedRows<Own<typeof copies>>("copies", "copy", "id");

export const DELIVERY_PROJECTIONS = [knownDestination, baselineOf, plan, group, delivery, document, copy].map(
  (each) => each.projection,
);

export type GateVerdict = "APPROVED" | "HELD" | "REJECTED";

/** A selection as the log remembers it. Keys are only counted, so that they stay erasable. */
export interface RecordedSelection {
  keyCount?: number;
  kinds?: ChangeKind[];
  risks?: Risk[];
  rules?: string[];
  column?: string;
  /** The text that was searched for is a value, so it isn't kept. */
  searched?: true;
  state?: PlanState;
}

/** A group as it is formed. Its digest commits to its entries. One that is held without a time is held from now. */
export type FormedGroup = Omit<
  Own<typeof planGroups>,
  "count" | "position" | "heldSince" | "deliveryId" | "endedAt" | "blank"
> & {
  heldSince: string | null;
};

/** A group that a decision covers, as it is then. */
export type CoveredGroup = Pick<FormedGroup, "id" | "kind" | "risk" | "rule" | "reasons" | "heldSince"> & {
  count: number;
  /** The decisions on it so far. */
  earlier?: string[];
  /** Those that it has after a pending approval. */
  approvals?: Approval[];
};

type Counts = { id: number; count: number }[];

/** `parts` has the range and counts of each of the `documents`. `pending` says that a diff destination awaits them. */
interface Documented {
  snapshot: number;
  date: string;
  stats: ChangeStats;
  documents: string[];
  parts: DocumentPart[];
  pending: boolean;
}

export interface DeliveryEvents {
  /** The destination's witness didn't match, so the run read it. `sign` is what showed it. */
  DestinationChanged: { sign: string };
  /** `carried` are the open groups that the run takes over, as a manifest in base64. A restore has no `destination`. */
  PlanMade: Omit<Own<typeof plans>, "runId" | "position" | "stats"> & {
    stats: ChangeStats;
    groups: FormedGroup[];
    carried?: string;
    /** Those of them that are held for other reasons now. */
    restated?: { groups: string; reasons: string[] }[];
    /** Write-side filters keep some changes out of it. */
    filtered?: true;
    lastEntry: number;
    destination?: { plannedSnapshot: number; identity: string | null; rows: number };
  };
  /** Some entries moved to groups of their own. `rest` says how many their former groups keep. */
  PlanSplit: { parts: FormedGroup[]; rest: Counts };
  /** Groups that left their plans, that lost their keys and values, and that were deleted. */
  ChangesRetired: { ended: number[]; blanked: number[]; deleted: number[] };
  /** Held or withheld changes, and column holds, that ended without a decision. */
  HoldEnded: { cause: "NO_DIFFERENCE" | "ERASED"; held: ChangeStats; withheld: ChangeStats; columns: string[] };
  /** What differs. A number among the samples stands for the one that had that place before. */
  BaselineChanged: Partial<Omit<Baseline, "samples" | "source">> & { samples?: (Sample | number)[]; source?: Patch };
  /** The subject is the decision's id, and the note is the comment. */
  GateDecided: {
    verdict: GateVerdict;
    decidedBy: string | null;
    /** The person's stable identity. Absent in events of 1.0.0. */
    deciderId?: string;
    /** Where several people must approve: how many, and who has so far, this person too. */
    quorum?: Quorum;
    approvals?: Approval[];
    /** The approval releases nothing yet. */
    pending?: true;
    /** The column holds with this approval, if it is pending. As JSON text, since a column's name may hold U+0000. */
    columnHolds?: string;
    reasons: string[];
    stats: ChangeStats;
    /** Absent in events of 1.0.0. */
    covered?: CoveredGroup[];
    /** For the policy's hold: the groups that it covers too, and that an earlier hold describes. As `carried` is. */
    stillHeld?: string;
    /** The run's counts after a person's decision. */
    planStats?: ChangeStats;
    releasesColumns?: boolean;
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
  /** The subject is the id that the decision would have had. */
  DecisionWithdrawn: { by: string };
  /** Without a destination or a gate, a snapshot's own diff stands in for a delivery. */
  DiffRecorded: Documented & { columnChanges?: ColumnChange[] };
  /** The subject of these five, and of the one above, is the delivery's id. */
  DeliveryStarted: Documented & { destination: string; createsTable: boolean; groups: number[] };
  /** Without a transaction: the entries that are about to be sent, and what became of earlier ones. Each is a manifest. */
  ChangesSent: { sending?: string; taken?: string; untaken?: string };
  /** Only part of it has arrived. The groups that are `left` stay approved, and these documents replace the `former`. */
  DeliveryNarrowed: Omit<Documented, "snapshot" | "date"> & { left: number[]; former: string[] };
  Delivered: { stats: ChangeStats; groups: number[]; created?: string; warnings?: string[] };
  /** `certain` is false when an earlier attempt may have arrived; the next run then reads the destination. */
  DeliveryRolledBack: { certain: boolean; groups: number[]; documents: string[] };
  DiffWritten: { document: string };
  /** The note says why the diff destination didn't take the document. */
  DiffDeferred: { document: string };
  /** The pipeline no longer has a diff destination. */
  DiffSkipped: { document: string };
  CopyKept: Omit<Own<typeof copies>, "runId" | "keptAt"> & { rows: number };
  CopiesDeleted: { copies: number[] };
  /** An erasure's part in plans and copies. `entries` and `rows` list what was blanked, as manifests in base64. */
  PlansErased: {
    entries?: string;
    groups: Counts;
    emptied: number[];
    plans: { runId: string; stats: ChangeStats }[];
    copies: { id: number; rows?: string }[];
    destinationRows: number;
  };
  ErasedRowsDeleted: { rows: number };
}

export type DecisionEvent = Logged<Pick<DeliveryEvents, "GateDecided">>;

function formed({ heldSince, ...row }: FormedGroup, at: Date, position: number): Effect {
  const since = heldSince === null ? at : new Date(heldSince);
  const fresh = { count: row.size, position, deliveryId: null, endedAt: null, blank: false };
  return group.add({
    ...row,
    ...fresh,
    approvals: row.approvals ?? [],
    heldSince: row.state === "HELD" ? since : null,
  });
}

const counting = (counts: Counts) => counts.map(({ id, count }) => group.set(id, { count }));

type Documenting = Pick<Own<typeof deliveries>, "destination" | "createsTable" | "deliveredAt" | "position">;

function documented(
  event: Logged<Pick<DeliveryEvents, "DiffRecorded" | "DeliveryStarted">>,
  how: Documenting,
): Effect[] {
  const { snapshot, date, stats } = event.data;
  const [id, runId] = [event.subject ?? "", event.runId ?? ""];
  return [delivery.add({ id, runId, snapshot, date, stats, ...how }), ...documentsOf(id, event.data)];
}

function documentsOf(
  deliveryId: string,
  { documents, parts, pending }: Omit<Documented, "snapshot" | "date">,
): Effect[] {
  return parts.map((part, at) =>
    document.add({ ...part, uuid: documents[at] ?? "", deliveryId, part: at + 1, parts: parts.length, pending }),
  );
}

export const NO_PLAN = {
  gateOrder: null,
  restoredSnapshot: null,
  restoreIdentity: null,
  restoresAll: false,
  revertedRun: null,
  columnChanges: [],
  warnings: [],
  columnHolds: [],
  quorum: null,
};

export const evolveDelivery: Evolve<DeliveryEvents> = {
  DestinationChanged: () => [],
  PlanMade({ runId, position, at, data }) {
    const { groups, carried, restated = [], filtered: _filtered, lastEntry, destination, ...whole } = data;
    return [
      plan.add({ ...whole, quorum: whole.quorum ?? null, runId: runId ?? "", position }),
      ...groups.map((each) => formed(each, at, position)),
      ...unpackIds(carried).map((id) => group.set(id, { runId: runId ?? "" })),
      ...restated.flatMap(({ groups, reasons }) => unpackIds(groups).map((id) => group.set(id, { reasons }))),
      knownDestination.set({ lastEntry, ...(destination && { ...destination, gatedRun: runId }) }),
    ];
  },
  PlanSplit: ({ at, position, data }) => [
    ...data.parts.map((part) => formed(part, at, position)),
    ...counting(data.rest),
  ],
  ChangesRetired: ({ at, data }) => [
    ...data.ended.map((id) => group.set(id, { endedAt: at })),
    ...data.blanked.map((id) => group.set(id, { blank: true, count: 0 })),
    ...data.deleted.map(group.remove),
  ],
  HoldEnded: () => [],
  BaselineChanged: ({ data: { samples, source, ...rest } }) => [
    baselineOf.update((before) => ({
      ...rest,
      samples: samples?.flatMap((each) => (typeof each === "number" ? (before.samples[each] ?? []) : each)),
      source: source && patched(before.source, source),
    })),
  ],
  GateDecided({ runId, subject: decisionId, at, data: { verdict, decidedBy, again, covered = [], ...data } }) {
    if (again) {
      return covered.map(({ id, risk, rule, reasons, heldSince, earlier }) =>
        group.set(id, {
          state: "HELD",
          earlierDecisions: earlier,
          decisionId,
          byPerson: false,
          approvals: [],
          risk,
          rule,
          reasons,
          heldSince: new Date(heldSince ?? at),
        }),
      );
    }
    // The policy's groups were formed in the state that it gave them.
    if (decidedBy === null) return [];
    if (data.pending) {
      return [
        ...covered.map(({ id, approvals }) => group.set(id, { approvals })),
        plan.set(runId, { quorum: data.quorum, columnHolds: data.columnHolds && JSON.parse(data.columnHolds) }),
      ];
    }
    const state = verdict === "APPROVED" ? verdict : "WITHHELD";
    return [
      ...covered.map(({ id, earlier }) =>
        group.set(id, { state, decisionId, earlierDecisions: earlier, byPerson: true, approvals: [] }),
      ),
      plan.set(runId, { stats: data.planStats, columnHolds: data.releasesColumns ? [] : undefined }),
    ];
  },
  DecisionWithdrawn: () => [],
  DiffRecorded: (event) => [
    plan.add({
      ...NO_PLAN,
      runId: event.runId ?? "",
      position: event.position,
      stats: event.data.stats,
      columnChanges: event.data.columnChanges ?? [],
    }),
    ...documented(event, { destination: null, createsTable: false, deliveredAt: event.at, position: event.position }),
  ],
  DeliveryStarted(event) {
    const { destination, createsTable, groups } = event.data;
    return [
      ...documented(event, { destination, createsTable, deliveredAt: null, position: null }),
      ...groups.map((id) => group.set(id, { deliveryId: event.subject })),
    ];
  },
  ChangesSent: () => [],
  DeliveryNarrowed: ({ subject, data }) => [
    delivery.set(subject, { stats: data.stats }),
    ...data.former.map(document.remove),
    ...documentsOf(subject ?? "", data),
    ...data.left.map((id) => group.set(id, { deliveryId: null })),
  ],
  Delivered: ({ subject, at, position, data: { stats, groups, created } }) => [
    delivery.set(subject, { deliveredAt: at, position }),
    ...groups.map((id) => group.set(id, { state: "DELIVERED" })),
    knownDestination.update(({ rows }) => ({ rows: Math.max(0, rows + stats.inserts - stats.deletes), created })),
  ],
  DeliveryRolledBack: ({ subject, data }) => [
    delivery.remove(subject),
    ...data.documents.map(document.remove),
    ...data.groups.map((id) => group.set(id, { deliveryId: null })),
  ],
  DiffWritten: ({ data }) => [document.set(data.document, { pending: false })],
  DiffDeferred: () => [],
  DiffSkipped: ({ data }) => [document.set(data.document, { pending: false })],
  CopyKept: ({ runId, at, data: { rows: _rows, ...kept } }) => [copy.add({ ...kept, runId: runId ?? "", keptAt: at })],
  CopiesDeleted: ({ data }) => data.copies.map(copy.remove),
  PlansErased: ({ at, data }) => [
    ...counting(data.groups),
    ...data.emptied.map((id) => group.set(id, { endedAt: at })),
    ...data.plans.map(({ runId, stats }) => plan.set(runId, { stats })),
    knownDestination.set({ rows: data.destinationRows }),
  ],
  ErasedRowsDeleted: () => [],
};

export const deliveryEvent = eventMaker(evolveDelivery);
