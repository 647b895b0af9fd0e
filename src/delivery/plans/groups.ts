import type { Risk } from "../../gate/index.js";
import { type ChangeKind, type ChangeStats, sumChanges } from "../../rows/index.js";
import type { Run } from "../../runs/index.js";
import type { Db, planGroups } from "../../store/index.js";

export type PlanState = "APPROVED" | "HELD" | "WITHHELD" | "DELIVERED";

export type PlanGroup = typeof planGroups.$inferSelect;

/** Picks planned changes. Every part that is given must match. */
export interface Selection {
  /** Encoded keys. */
  keys?: string[];
  kinds?: ChangeKind[];
  risks?: Risk[];
  rules?: string[];
  /** Updates that change this column. */
  column?: string;
  state?: PlanState;
}

/** The keys known to differ from the planned snapshot. All of them belong to the newest gated run. */
export async function openGroups(db: Db, pipelineId: number): Promise<PlanGroup[]> {
  return db<PlanGroup[]>`
    select * from rowtrail.plan_groups
    where pipeline_id = ${pipelineId} and state <> 'DELIVERED' and not restore and run_id is not null order by id + 0`;
}

export async function groupsOfRun(db: Db, runId: string): Promise<PlanGroup[]> {
  return db<PlanGroup[]>`select * from rowtrail.plan_groups where run_id = ${runId} order by id + 0`;
}

export async function groupsOfDelivery(db: Db, deliveryId: string): Promise<PlanGroup[]> {
  return db<PlanGroup[]>`select * from rowtrail.plan_groups where delivery_id = ${deliveryId} order by id + 0`;
}

/** A run's plan: what it has, and what it handed to a later run and is still held unchanged. */
export async function shownGroups(db: Db, run: Run): Promise<PlanGroup[]> {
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

/** A plan less what is withheld. */
export function planStats(groups: readonly Counted[]): ChangeStats {
  return sumChanges(groups.filter(({ state }) => state !== "WITHHELD"));
}
