import SchemaBuilder from "@pothos/core";
import type { Verification, Viewer } from "../../app/index.js";
import type {
  Erased,
  ErasedTable,
  PipelineEvent,
  RevertedTable,
  StateComparison,
  TableState,
} from "../../audit/index.js";
import type { Endpoint, KeepPolicy, PipelineConfig } from "../../config/index.js";
import type { Cascade } from "../../connectors/index.js";
import type {
  CountedCopy,
  DecisionEvent,
  KeptRow,
  Outcome,
  PlanGroup,
  PlannedChange,
  RecordedSelection,
  StoredDocument,
} from "../../delivery/index.js";
import type { Chunk, GivenMoment, Layout, Pipeline, RowEvent, Snapshot, SnapshotRow } from "../../history/index.js";
import type { Change, ChangeStats, Column, ColumnChange, Json } from "../../rows/index.js";
import type { Run } from "../../runs/index.js";
import type { Page } from "../../store/index.js";
import type { Context } from "../context.js";
import type { Refusal } from "../errors.js";
import type { FedChange } from "../live/feed.js";

/** A change, with the layout that it was found under. Its values become JSON only when they are asked for. */
export interface ShownChange {
  change: Change;
  layout: Layout;
}

/** A table at one moment. With `groupId`, the moments that it is compared with are the group's. */
export type ShownState = TableState & { groupId?: number };

/** What stands behind each type. Types refer to each other by name, so their files don't import each other. */
export interface Objects {
  Viewer: Viewer;
  Pipeline: Pipeline;
  PipelineStatus: Pipeline;
  Group: Pipeline;
  GroupRun: Run;
  GroupTableState: ShownState;
  TableState: ShownState;
  Endpoint: Endpoint;
  Schedule: NonNullable<PipelineConfig["schedule"]>;
  Retention: Pipeline;
  KeepPolicy: KeepPolicy;
  Snapshot: Snapshot;
  Column: Column;
  Chunk: Chunk;
  Row: SnapshotRow;
  Comparison: StateComparison;
  Change: ShownChange;
  ChangeConnection: Page<ShownChange> & { cursorOf(node: ShownChange): string };
  ChangeStats: ChangeStats;
  FieldChange: { change: Change; column: string };
  ColumnChange: ColumnChange;
  RowEvent: RowEvent & { pipelineId: number; layout: Layout };
  Outcome: Outcome;
  CellBlame: { column: string; event: Objects["RowEvent"] | null; delivery(): Promise<FedChange | null> };
  DeliveredChange: FedChange;
  Verification: Verification;
  Run: Run;
  SyncProgress: Run;
  DiffDocument: StoredDocument;
  Copy: CountedCopy;
  KeptRow: KeptRow & { copy: CountedCopy };
  PlanSummary: { groups: PlanGroup[] };
  PlannedChange: PlannedChange & { layout: Layout };
  GateDecision: DecisionEvent;
  DecidedSelection: RecordedSelection;
  UserError: Refusal;
  RunPayload: { value?: Run & { decisionIds?: string[] }; userErrors: Refusal[] };
  PipelinePayload: { value?: Pipeline; erasure?: Objects["Erasure"]; userErrors: Refusal[] };
  ReloadPayload: { value?: string[]; userErrors: Refusal[] };
  RevertPreview: { value?: RevertedTable[]; userErrors: Refusal[] };
  RevertedTable: RevertedTable;
  Erasure: Erased & { cascades?: Cascade[] };
  ErasedTable: ErasedTable;
}

export const builder = new SchemaBuilder<{
  Context: Context;
  Objects: Objects;
  Interfaces: { PipelineEvent: PipelineEvent };
  Scalars: {
    ID: { Input: string; Output: string | number };
    DateTime: { Input: Date; Output: Date };
    JSON: { Input: NonNullable<Json>; Output: unknown };
    Moment: { Input: GivenMoment; Output: never };
    RowKey: { Input: NonNullable<Json>; Output: never };
  };
  DefaultFieldNullability: false;
}>({ defaultFieldNullability: false });

export type Types = typeof builder.$inferSchemaTypes;

builder.queryType({ description: "Reads the log. A refusal is an error with `extensions.code`." });
builder.mutationType({ description: "Acts on pipelines, in the token's name. A refusal is in `userErrors`." });
builder.subscriptionType({
  description: "Follows what any process does, over graphql-ws or server-sent events.",
});

/** An enum whose values are these names, each with its description. */
export function describedEnum<Value extends string>(name: string, description: string, values: Record<Value, string>) {
  const described = Object.entries<string>(values).map(([value, text]) => [value, { value, description: text }]);
  const configs: Record<string, { value: Value; description: string }> = Object.fromEntries(described);
  return builder.enumType(name, { description, values: configs });
}
