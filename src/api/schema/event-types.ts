import type { FieldMap, ObjectFieldBuilder } from "@pothos/core";
import { shownComment, shownError, shownLabel } from "../../app/index.js";
import type { EventData, EventType, PipelineEvent } from "../../audit/index.js";
import { unpackIds } from "../../history/index.js";
import type { ChangeStats } from "../../rows/index.js";
import { builder, describedEnum, type Types } from "./builder.js";
import { RunStatusType } from "./run.js";

type Fields<Event> = ObjectFieldBuilder<Types, Event>;
type Definition<Event> = [description: string, fields: (t: Fields<Event>) => FieldMap];

// A name has one type across all events, or GraphQL would refuse to select it from two of them in one query.
const text = <E>(t: Fields<E>, description: string, resolve: (event: E) => string) =>
  t.string({ description, resolve });
const count = <E>(t: Fields<E>, description: string, resolve: (event: E) => number) => t.int({ description, resolve });
const flag = <E>(t: Fields<E>, description: string, resolve: (event: E) => boolean) =>
  t.boolean({ description, resolve });
const optional = <E>(t: Fields<E>, description: string, resolve: (event: E) => string | null | undefined) =>
  t.string({ description, nullable: true, resolve });
const stats = <E extends { data: { stats: ChangeStats } }>(t: Fields<E>, description: string) =>
  t.field({ type: "ChangeStats", description, resolve: ({ data }) => data.stats });
const by = <E extends { data: { by: string | null } }>(t: Fields<E>) =>
  optional(t, "A token's name, the command line's user, or null for the configuration.", ({ data }) => data.by);
const triggeredBy = <E extends { data: { triggeredBy: string } }>(t: Fields<E>) =>
  text(t, "A token's name, the command line's user, or the schedule.", ({ data }) => data.triggeredBy);
const snapshotNumber = <E extends { data: { number: number } }>(t: Fields<E>) =>
  count(t, "The snapshot's number.", ({ data }) => data.number);
const document = <E extends { data: { document: string } }>(t: Fields<E>) =>
  t.id({ description: "The diff document's uuid.", resolve: ({ data }) => data.document });
const error = <E extends { note: string | null }>(t: Fields<E>) =>
  t.string({
    nullable: true,
    description: "What went wrong, if anything did and it wasn't erased. A monitor gets a fixed text in its place.",
    resolve: ({ note }, _args, context) => note && shownError(context, note),
  });

const documents = <E extends { data: { documents: string[] } }>(t: Fields<E>) =>
  t.idList({ description: "The uuids of their diff documents.", resolve: ({ data }) => data.documents });
const plain = <E>(description: string): Definition<E> => [description, () => ({})];

const HoldEndCause = describedEnum<EventData["HoldEnded"]["cause"]>("HoldEndCause", "What ended a hold.", {
  NO_DIFFERENCE: "The source changed back, or the destination came to agree with it.",
  ERASED: "The row was erased.",
});

const DEFINITIONS: { [Type in EventType]: Definition<Extract<PipelineEvent, { type: Type }>> } = {
  PipelineCreated: [
    "The store came to know the pipeline.",
    (t) => ({ name: text(t, "Its first name.", ({ data }) => data.name) }),
  ],
  JoinedGroup: [
    "The pipeline became a table of a group.",
    (t) => ({ name: text(t, "The group's name.", ({ data }) => data.name) }),
  ],
  LeftGroup: [
    "The pipeline is no longer a table of a group.",
    (t) => ({ name: text(t, "The group's name.", ({ data }) => data.name) }),
  ],
  TableVanished: plain("A group's table is gone from the source."),
  NotesErased: plain("An erasure in another table of the group removed error texts or comments here."),
  GroupSealed: ["All of a group's tables were sealed, at one moment.", (t) => ({ snapshotNumber: snapshotNumber(t) })],
  GroupHeld: [
    "The gate holds changes in a group's tables. Each table has the decision itself.",
    (t) => ({
      stats: stats(t, "The held changes."),
      reasons: t.stringList({ description: "Why, each under its table's name.", resolve: ({ data }) => data.reasons }),
    }),
  ],
  SettingsChanged: plain("Its configured chunk size or retention was edited."),
  Upgraded: plain("An upgrade from 1.0.0 chained the runs, plans and deliveries that it found."),
  RunReconcileRequested: ["A later request asked the waiting run to read the destination.", (t) => ({ by: by(t) })],
  RunTakenOver: [
    "A run's process died, and another goes on with it.",
    (t) => ({ attempts: count(t, "How many attempts it has used.", ({ data }) => data.attempts) }),
  ],
  RunCancelRequested: ["A running run was asked to stop.", (t) => ({ by: by(t) })],
  PlanMade: ["A run planned its changes.", (t) => ({ stats: stats(t, "The plan less what is withheld.") })],
  PlanSplit: plain("Some planned changes were set apart, to be decided or replaced without the others."),
  ChangesRetired: plain("Planned changes were replaced by a later plan, or pruned."),
  HoldEnded: [
    "Held or withheld changes, or column holds, ended without a decision.",
    (t) => ({
      cause: t.field({ type: HoldEndCause, description: "What ended them.", resolve: ({ data }) => data.cause }),
      held: t.field({ type: "ChangeStats", description: "The held changes.", resolve: ({ data }) => data.held }),
      withheld: t.field({
        type: "ChangeStats",
        description: "The withheld ones.",
        resolve: ({ data }) => data.withheld,
      }),
      columns: t.stringList({
        description: "The columns that no longer hold a run.",
        resolve: ({ data }) => data.columns,
      }),
    }),
  ],
  BaselineChanged: plain("The sizes and columns that the gate compares later runs with have changed."),
  DiffRecorded: [
    "A pipeline without a destination or a gate made diff documents of a snapshot's own changes.",
    (t) => ({ stats: stats(t, "The changes."), documents: documents(t) }),
  ],
  DiffSkipped: [
    "A document wasn't written, since the diff destination is gone from the configuration.",
    (t) => ({ document: document(t) }),
  ],
  CopyKept: [
    "Rows of the destination were copied before a delivery could destroy them.",
    (t) => ({ rowCount: count(t, "How many.", ({ data }) => data.rows) }),
  ],
  CopiesDeleted: plain("Copies were pruned, or replaced by a later look at the destination."),
  PlansErased: plain("An erasure removed a key from plans and copies."),
  ErasuresChanged: plain("More is known about erased keys' rows in the destination."),
  PipelineRenamed: [
    "The pipeline took a new name, and kept its history.",
    (t) => ({
      from: text(t, "The former name.", ({ data }) => data.from),
      to: text(t, "The new one.", ({ data }) => data.to),
    }),
  ],
  RunQueued: [
    "A run was asked for.",
    (t) => ({
      triggeredBy: triggeredBy(t),
      reconcile: flag(t, "Whether it is to read the destination.", ({ data }) => data.reconcile),
    }),
  ],
  RunStarted: ["A run began, or an approval set it going again to deliver.", (t) => ({ triggeredBy: triggeredBy(t) })],
  RunRequeued: [
    "A run waits for another attempt.",
    (t) => ({ attempts: count(t, "How many attempts it has used.", ({ data }) => data.attempts), error: error(t) }),
  ],
  RunFinished: [
    "A run ended, or is held.",
    (t) => ({
      status: t.field({
        type: RunStatusType,
        description: "The status that it got.",
        resolve: ({ data }) => data.status,
      }),
      cancelledBy: optional(t, "Who cancelled it, if anyone did.", ({ data }) => data.cancelledBy),
      error: error(t),
    }),
  ],
  SnapshotSealed: [
    "A snapshot became visible.",
    (t) => ({
      snapshotNumber: snapshotNumber(t),
      digest: text(t, "Its digest, in hex.", ({ data }) => data.digest),
      rowCount: count(t, "How many rows it has.", ({ data }) => data.rowCount),
      stats: stats(t, "Its changes from the snapshot before it."),
    }),
  ],
  ChangesMissed: [
    "A full read found changes that reading only the changes had missed.",
    (t) => ({
      snapshotNumber: count(t, "The snapshot of the full read, which has them.", ({ data }) => data.snapshot),
      lastFullSnapshot: t.int({
        nullable: true,
        description:
          "The full read before it. Those in between may lack them. Null in a group's, which sums up its tables'.",
        resolve: ({ data }) => data.lastFull,
      }),
      stats: stats(t, "What was missed."),
    }),
  ],
  ColumnsChanged: [
    "Columns were added, dropped, retyped or renamed at the source.",
    (t) => ({
      snapshotNumber: count(t, "The first snapshot with the new columns.", ({ data }) => data.snapshot),
      changes: t.field({ type: ["ColumnChange"], description: "What differs.", resolve: ({ data }) => data.changes }),
    }),
  ],
  DestinationChanged: [
    "The destination wasn't as the last run had left it, or that couldn't be shown, so this run read it.",
    (t) => ({ sign: text(t, "What showed it.", ({ data }) => data.sign) }),
  ],
  GateDecided: [
    "The policy or a person decided about some changes.",
    (t) => ({ decision: t.field({ type: "GateDecision", description: "The decision.", resolve: (event) => event }) }),
  ],
  DecisionWithdrawn: ["A person withdrew a decision that was waiting its turn.", (t) => ({ by: by(t) })],
  GroupApproved: [
    "A person approved changes in a group's tables, which wait for more people. Each table has the decision itself.",
    (t) => ({
      by: by(t),
      stats: stats(t, "The changes that wait."),
      given: count(t, "How many approvals those have that lack the most.", ({ data }) => data.given),
      needed: count(t, "How many those need.", ({ data }) => data.needed),
    }),
  ],
  DeliveryStarted: [
    "Approved changes are about to be written.",
    (t) => ({
      stats: stats(t, "The changes."),
      documents: documents(t),
    }),
  ],
  ChangesSent: [
    "How far a delivery to a destination without transactions has come.",
    (t) => ({
      sending: count(t, "How many changes are about to be sent.", ({ data }) => unpackIds(data.sending).length),
      taken: count(
        t,
        "How many it has accepted since the last such event.",
        ({ data }) => unpackIds(data.taken).length,
      ),
    }),
  ],
  DeliveryNarrowed: [
    "Only part of a delivery to a destination without transactions has arrived. The rest stays planned.",
    (t) => ({ stats: stats(t, "The changes that arrived."), documents: documents(t) }),
  ],
  Delivered: ["The destination committed a delivery.", (t) => ({ stats: stats(t, "The changes.") })],
  DeliveryRolledBack: [
    "A delivery didn't arrive.",
    (t) => ({
      certain: flag(
        t,
        "False if an earlier attempt may have arrived. The next run then reads the destination.",
        ({ data }) => data.certain,
      ),
    }),
  ],
  DiffWritten: ["The diff destination took a document.", (t) => ({ document: document(t) })],
  DiffDeferred: [
    "The diff destination didn't take a document, which will be tried again.",
    (t) => ({ document: document(t), error: error(t) }),
  ],
  RetentionChanged: [
    "What the pipeline keeps was changed.",
    (t) => ({
      snapshots: count(t, "How many snapshots it now keeps.", ({ data }) => data.snapshots),
      historyDays: t.int({
        nullable: true,
        description: "Days of row history; null is for ever.",
        resolve: ({ data }) => data.historyDays,
      }),
      by: by(t),
    }),
  ],
  SnapshotPurged: [
    "Retention removed a snapshot. Its row history stays.",
    (t) => ({ snapshotNumber: snapshotNumber(t) }),
  ],
  SnapshotPinned: [
    "A snapshot was pinned or unpinned.",
    (t) => ({
      snapshotNumber: snapshotNumber(t),
      label: t.string({
        nullable: true,
        description: "Null if it was unpinned. A monitor gets a fixed text in its place.",
        resolve: ({ data }, _args, context) => shownLabel(context, data.label),
      }),
      by: by(t),
    }),
  ],
  SchedulePauseChanged: [
    "The schedule was paused or resumed.",
    (t) => ({ paused: flag(t, "False if it was resumed.", ({ data }) => data.paused), by: by(t) }),
  ],
  RowErased: [
    "A key and its values were removed from the store. The event doesn't say which.",
    (t) => ({
      by: by(t),
      reason: t.string({
        nullable: true,
        description: "Why. Null for a monitor.",
        resolve: ({ note }, _args, context) => shownComment(context, note),
      }),
      versions: count(t, "How many row versions were removed.", ({ data }) => data.versions),
      planEntries: count(t, "How many planned changes were removed.", ({ data }) => data.planEntries),
      keepDestination: flag(
        t,
        "Whether the destination keeps its row until the source deletes it.",
        ({ data }) => data.keepDestination ?? true,
      ),
    }),
  ],
  ErasedRowsDeleted: [
    "Rows of erased keys were deleted in the destination. The event doesn't say which.",
    (t) => ({ rowCount: count(t, "How many.", ({ data }) => data.rows) }),
  ],
  RowReadmitted: ["An erased key may be synced again. The event doesn't say which.", (t) => ({ by: by(t) })],
  HistoryPruned: [
    "Row versions older than `historyDays` were removed.",
    (t) => ({
      before: t.field({
        type: "DateTime",
        description: "They were superseded before this.",
        resolve: ({ data }) => new Date(data.before),
      }),
      versions: count(t, "How many row versions were removed.", ({ data }) => data.versions),
      planEntries: count(t, "How many planned changes were removed.", ({ data }) => data.planEntries),
    }),
  ],
};

// The table has checked each definition against its own event, and `resolveType` gives it no other.
for (const [name, [description, fields]] of Object.entries(
  DEFINITIONS as Record<EventType, Definition<PipelineEvent>>,
)) {
  builder.objectType(builder.objectRef<PipelineEvent>(name), { description, interfaces: ["PipelineEvent"], fields });
}
