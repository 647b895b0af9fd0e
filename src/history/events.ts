// What can happen to a pipeline and its history, and what each event does to this module's projections.

import type { TableName } from "../config/index.js";
import type { ChangeStats, ColumnChange } from "../rows/index.js";
import { type Evolve, eventMaker, type Patch, patched, projectedRows, projectedState } from "../store/index.js";
import type { BlankedVersions } from "./blanked.js";
import type { ErasureState, erasures, pipelines, retainedNumbers, settings, sources } from "./tables.js";

type State<Table extends { $inferSelect: object }> = Omit<Table["$inferSelect"], "pipelineId">;
export type Settings = State<typeof settings>;
export type SourceState = State<typeof sources>;

export const ALONE = { isGroup: false, groupId: null, sourceTable: null };
const identities = projectedState<Omit<typeof pipelines.$inferSelect, "id">>(
  "pipelines",
  "pipeline",
  { name: "", erasureSecret: Buffer.alloc(0), ...ALONE },
  "id",
);
const settingsOf = projectedState<Settings>("settings", "pipeline", {
  chunkSize: 0,
  retention: 0,
  historyDays: null,
  keep: null,
  configuredRetention: 0,
  configuredHistoryDays: null,
});
export const sourceOf = projectedState<SourceState>("sources", "pipeline", {
  keyColumns: null,
  sourceColumns: [],
  sealedSnapshot: 0,
  sealedVersion: 0,
  filled: [],
  sourceMarks: {},
  prunedThrough: 0,
  historySince: null,
  definition: null,
});
const retained = projectedRows<State<typeof retainedNumbers>>(
  "retained_snapshots",
  "retained snapshot",
  "number",
  true,
);
const erased = projectedRows<State<typeof erasures>>("erasures", "erased key", "keyHmac", true);

export const HISTORY_PROJECTIONS = [identities, settingsOf, sourceOf, retained, erased].map((each) => each.projection);

export interface HowRead {
  method: "FULL" | "INCREMENTAL" | "LOG";
  /** Fetched from the source. */
  rows: number;
  /** Why it read everything. */
  reason?: string;
}

/** HMACs and secrets are in hex. */
export interface HistoryEvents {
  PipelineCreated: { name: string; secret: string; settings: Settings; isGroup?: boolean };
  JoinedGroup: { group: number; name: string; table: TableName };
  LeftGroup: { name: string };
  /** A group's table is gone from the source. */
  TableVanished: Record<string, never>;
  /** An erasure in another table of the group blanked these notes. */
  NotesErased: { notes: number; notePositions?: string };
  PipelineRenamed: { from: string; to: string };
  SettingsChanged: Partial<Settings>;
  /** `by` is null when the configuration changed it. */
  RetentionChanged: { snapshots: number; historyDays: number | null; by: string | null };
  SnapshotSealed: {
    number: number;
    digest: string;
    rowCount: number;
    stats: ChangeStats;
    source: Partial<Omit<SourceState, "sourceMarks">> & { sourceMarks?: Patch };
    /** Absent in events of 1.0.0, which always read everything. */
    read?: HowRead;
  };
  /**
   * A full read found changes that reading only changes hadn't. Snapshots between `lastFull` and this one may lack them.
   * A group's sums up its tables', and has no `lastFull`.
   */
  ChangesMissed: { snapshot: number; lastFull?: number; stats: ChangeStats };
  ColumnsChanged: { snapshot: number; changes: ColumnChange[] };
  /** `versions` counts the restatements that were blanked. */
  SnapshotPurged: { number: number } & BlankedVersions;
  SnapshotPinned: { number: number; label: string | null; by: string };
  HistoryPruned: { before: string; planEntries: number; prunedThrough?: number } & BlankedVersions;
  /** The counts are of what was blanked. The note is the reason. */
  RowErased: BlankedVersions & {
    by: string;
    hmac: string;
    repeated: boolean;
    /** Absent in events of 1.0.0, which always kept it. */
    keepDestination?: boolean;
    planEntries: number;
    notes: number;
    notePositions?: string;
    copies?: number;
    filled: number[];
  };
  /** What has become of erased keys' rows in the destination, or how it spells their keys. */
  ErasuresChanged: { erasures: { hmac: string; state?: ErasureState; spelling?: string; later?: string }[] };
  RowReadmitted: { by: string; hmac: string };
}

const bytes = (hex: string) => Buffer.from(hex, "hex");

export const evolveHistory: Evolve<HistoryEvents> = {
  PipelineCreated: ({ data }) => [
    identities.set({ name: data.name, erasureSecret: bytes(data.secret), isGroup: data.isGroup }),
    settingsOf.set(data.settings),
    sourceOf.set(sourceOf.initial),
  ],
  JoinedGroup: ({ data }) => [identities.set({ groupId: data.group, sourceTable: data.table })],
  LeftGroup: () => [identities.set({ groupId: null, sourceTable: null })],
  TableVanished: () => [sourceOf.set({ definition: null })],
  NotesErased: () => [],
  PipelineRenamed: ({ data }) => [identities.set({ name: data.to })],
  SettingsChanged: ({ data }) => [settingsOf.set(data)],
  RetentionChanged: ({ data }) => [settingsOf.set({ retention: data.snapshots, historyDays: data.historyDays })],
  SnapshotSealed: ({ data: { number, source } }) => [
    sourceOf.update(({ sourceMarks }) => ({
      ...source,
      sourceMarks: source.sourceMarks && patched(sourceMarks, source.sourceMarks),
      sealedSnapshot: number,
    })),
    retained.add({ number, label: null }),
  ],
  ChangesMissed: () => [],
  ColumnsChanged: () => [],
  SnapshotPurged: ({ data }) => [retained.remove(data.number)],
  SnapshotPinned: ({ data }) => [retained.set(data.number, { label: data.label })],
  HistoryPruned: ({ data: { prunedThrough, before } }) => [
    sourceOf.update(({ historySince }) => ({
      prunedThrough,
      historySince: new Date(Math.max(historySince?.getTime() ?? 0, Date.parse(before))),
    })),
  ],
  RowErased({ data: { hmac, repeated, keepDestination: keep = true, filled } }) {
    const row = { keyHmac: bytes(hmac), keep, state: keep ? "KEPT" : "DUE" } as const;
    return [
      repeated ? erased.set(row.keyHmac, row) : erased.add({ ...row, spellingHmac: null, laterHmac: null }),
      sourceOf.set({ filled }),
    ];
  },
  ErasuresChanged: ({ data }) =>
    data.erasures.map(({ hmac, state, spelling, later }) =>
      erased.set(bytes(hmac), {
        state,
        ...(spelling && { spellingHmac: bytes(spelling) }),
        ...(later && { laterHmac: bytes(later) }),
      }),
    ),
  RowReadmitted: ({ data }) => [erased.remove(bytes(data.hmac))],
};

export const historyEvent = eventMaker(evolveHistory);
