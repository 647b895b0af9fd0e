import type { Risk } from "../../gate/index.js";
import { type ChangeKind, type ChangeStats, sumChanges, totalChanges } from "../../rows/index.js";
import type { Db } from "../../store/index.js";
import type { PlanState, planGroups, plans } from "../tables.js";

export type PlanGroup = typeof planGroups.$inferSelect;

/** A run, as far as its plan goes. */
export type PlannedRun = Omit<typeof plans.$inferSelect, "runId" | "position"> & { id: string };

/** Undefined until the run has a plan, or its snapshot's own diff. */
export async function findPlan(db: Db, runId: string | null): Promise<PlannedRun | undefined> {
  if (runId === null) return undefined;
  return (await db<PlannedRun[]>`select *, run_id as id from rowtrail.plans where run_id = ${runId}`)[0];
}

/** Whether anything of a plan waits for a person. */
export function holdsAnything({ columnHolds }: Pick<PlannedRun, "columnHolds">, groups: readonly Counted[]): boolean {
  return columnHolds.length > 0 || countIn(groups, "HELD") > 0;
}

/** Picks planned changes. Every part that is given must match. */
export interface Selection {
  /** Encoded keys. */
  keys?: string[];
  kinds?: ChangeKind[];
  risks?: Risk[];
  rules?: string[];
  /** Updates that change this column. */
  column?: string;
  /** Changes whose key, or a value before or after, has this text in it, in any case. */
  search?: string;
  state?: PlanState;
}

/** Whether a selection may take only some of a group's entries. */
export function picksEntries({ keys, column, search }: Selection = {}): boolean {
  return keys !== undefined || column !== undefined || search !== undefined;
}

/** They are few, and an ORDER BY would tempt the planner to walk every group. */
const inOrder = (groups: readonly PlanGroup[]) => groups.toSorted((a, b) => a.id - b.id);

/** The keys known to differ from the planned snapshot. All of them belong to the newest gated run. */
export async function openGroups(db: Db, pipelineId: number): Promise<PlanGroup[]> {
  return inOrder(
    await db<PlanGroup[]>`
    select * from rowtrail.plan_groups
    where pipeline_id = ${pipelineId} and state <> 'DELIVERED' and ended_at is null and not restore`,
  );
}

export async function groupsOfRun(db: Db, runId: string): Promise<PlanGroup[]> {
  return inOrder(
    await db<PlanGroup[]>`select * from rowtrail.plan_groups where run_id = ${runId} and ended_at is null`,
  );
}

export async function groupsOfDelivery(db: Db, deliveryId: string): Promise<PlanGroup[]> {
  return inOrder(
    await db<PlanGroup[]>`select * from rowtrail.plan_groups where delivery_id = ${deliveryId} and ended_at is null`,
  );
}

/** A run's plan: what it has, and what it handed to a later run and is still held unchanged. */
export async function shownGroups(db: Db, run: PlannedRun): Promise<PlanGroup[]> {
  const { gateOrder } = run;
  const handedOn = gateOrder === null ? [] : await openGroups(db, run.pipelineId);
  return [
    ...(await groupsOfRun(db, run.id)),
    ...handedOn.filter(
      (group) => group.runId !== run.id && group.state === "HELD" && (group.gateOrder ?? 0) <= (gateOrder ?? 0),
    ),
  ];
}

/** The groups that may hold selected entries. `keys` and `column` narrow further, within a group. */
export function selectGroups(groups: readonly PlanGroup[], selection: Selection): PlanGroup[] {
  const { kinds, risks, rules, column } = selection;
  return groups.filter(
    ({ kind, risk, rule, state }) =>
      (selection.state ?? state) === state &&
      (kinds?.includes(kind) ?? true) &&
      (risks?.includes(risk) ?? true) &&
      (!rules || (rule !== null && rules.includes(rule))) &&
      (column === undefined || kind === "UPDATE"),
  );
}

type Counted = Pick<PlanGroup, "state" | "kind" | "count">;

export function countIn(groups: readonly Counted[], state: PlanState): number {
  return groups.reduce((sum, group) => sum + (group.state === state ? group.count : 0), 0);
}

/** How many of a plan's updates only fill new columns. */
export function countBackfill(groups: readonly PlanGroup[]): number {
  return totalChanges(planStats(groups.filter(({ backfill }) => backfill)));
}

/** A plan less what is withheld. */
export function planStats(groups: readonly Counted[]): ChangeStats {
  return sumChanges(groups.filter(({ state }) => state !== "WITHHELD"));
}

/** The policy's approval doesn't outlive a failed delivery: the next plan is judged whole. */
export function isPolicyApproved({ state, byPerson }: PlanGroup): boolean {
  return state === "APPROVED" && !byPerson;
}
