// When a plan no longer says what the destination had, since some of its entries are gone.
import { type ChangeStats, totalChanges } from "../../rows/index.js";
import { type Db, only } from "../../store/index.js";
import type { DeliveryEvents, GateVerdict } from "../events.js";

/** A sync's plan, or its snapshot's own diff. */
export interface Anchor {
  pipelineId: number;
  runId: string;
  snapshot: number;
  /** Null for an own diff. */
  gateOrder: number | null;
  /** Where and when it was logged. */
  position: number;
  at: Date;
  /** Undefined for an own diff, and for a plan of 1.0.0. */
  made: DeliveryEvents["PlanMade"] | undefined;
}

/** A delivery since the anchor: its own, or a restore's. */
export interface Arrival {
  runId: string;
  deliveredAt: Date;
  changes: number;
  /** How many of them still have entries, and in which groups. */
  kept: number;
  roots: number[];
}

const sum = (counts: readonly number[]) => counts.reduce((total, count) => total + count, 0);

/** The next sync's plan. Until then, all that the anchor left open stays in the store. */
async function nextPlan(db: Db, { pipelineId, position, runId, gateOrder }: Anchor) {
  const [next] = await db<{ at: Date; logged: boolean }[]>`
    select at, type = 'PlanMade' as logged from rowtrail.events where position = (
      select position from rowtrail.plans where pipeline_id = ${pipelineId} and gate_order > ${gateOrder}
        and position >= least(${position}::int8, (select position from rowtrail.plans where run_id = ${runId}))
      order by position limit 1)`;
  return next;
}

async function nextArrival(db: Db, pipelineId: number, position: number): Promise<Date | undefined> {
  const [next] = await db<{ deliveredAt: Date }[]>`
    select delivered_at from rowtrail.deliveries where pipeline_id = ${pipelineId} and position > ${position} order by position limit 1`;
  return next?.deliveredAt;
}

/** What only the policy approved is dropped by the next plan, unless it has arrived. */
async function keepsApproved(db: Db, pipelineId: number, { groups }: DeliveryEvents["PlanMade"]): Promise<boolean> {
  const roots = groups.filter(({ state, byPerson }) => state === "APPROVED" && !byPerson).map(({ rootId }) => rootId);
  const whole = await db`
    select from rowtrail.plan_groups where pipeline_id = ${pipelineId} and root_id = any(${roots}::int8[])
    group by root_id having not bool_or(blank)`;
  return whole.length === roots.length;
}

/** For a plan of 1.0.0: whether the store has as many changes as its decisions may have left open. */
async function keptByFormat1(db: Db, { pipelineId, runId, gateOrder, position }: Anchor) {
  const decisions = await db<
    { runId: string; data: { verdict: GateVerdict; decidedBy: string | null; stats: ChangeStats } }[]
  >`
    select run_id, data from rowtrail.events where run_id = ${runId} and type = 'GateDecided' and data ->> 'decidedBy' is null
    union all select run_id, data from rowtrail.events
    where type = 'GateDecided' and position < ${position} and pipeline_id = ${pipelineId} and data ->> 'verdict' = 'REJECTED'`;
  const decided = (...verdicts: GateVerdict[]) =>
    sum(decisions.map(({ data }) => (verdicts.includes(data.verdict) ? totalChanges(data.stats) : 0)));
  const found = only(
    await db<{ approved: number; open: number }[]>`
      select coalesce(sum(count) filter (where by_policy and gate_order = ${gateOrder}), 0)::int8 as approved,
        coalesce(sum(count) filter (where not by_policy), 0)::int8 as open
      from (
        select count, gate_order, state in ('APPROVED', 'DELIVERED') and not by_person as by_policy from rowtrail.plan_groups g
        where pipeline_id = ${pipelineId} and not restore and gate_order <= ${gateOrder}
          and coalesce((select position from rowtrail.deliveries d where d.id = g.delivery_id) > ${position}, true)) g`,
  );
  return { approved: found.approved >= decided("APPROVED"), open: found.open >= decided("HELD", "REJECTED") };
}

const FAILED = "a delivery had failed, and a later sync replaced its plan";

/** Why the state at a position can't be made from an anchor, if it can't. */
export async function whatIsLost(
  db: Db,
  anchor: Anchor,
  { position, historySince, arrivals }: { position: number; historySince: Date | null; arrivals: readonly Arrival[] },
): Promise<string | undefined> {
  const { pipelineId, runId, made } = anchor;
  const isOld = (time: Date | undefined) => time !== undefined && historySince !== null && time < historySince;
  const pruned = (what: string) =>
    `historyDays has pruned ${what}, and plans are whole from ${historySince?.toISOString()} on`;
  const [own, restores] = [
    arrivals.filter((each) => each.runId === runId),
    arrivals.filter((each) => each.runId !== runId),
  ];
  if (restores.some(({ deliveredAt, changes, kept }) => isOld(deliveredAt) && kept < changes))
    return pruned("the rows that a restore wrote");
  if (anchor.gateOrder === null) return undefined;
  if (made?.filtered)
    return "a filter in insertionTransformers or deletionTransformers kept changes from it, which no plan lists";
  const allArrived =
    made && !made.carried && sum(own.map(({ changes }) => changes)) >= sum(made.groups.map(({ size }) => size));
  const next = allArrived ? undefined : await nextPlan(db, anchor);
  if (!next) return undefined;
  if (!made) {
    const kept = await keptByFormat1(db, anchor);
    if (own.length === 0 && !kept.approved) return FAILED;
    if (kept.open) return undefined;
    if (!next.logged)
      return "changes may have been held or withheld, and Rowtrail 1.0.0 didn't keep those that it replaced";
  }
  if (isOld(next.at) || isOld(await nextArrival(db, pipelineId, position)))
    return pruned("the changes that were still open");
  return made && own.length === 0 && !(await keepsApproved(db, pipelineId, made)) ? FAILED : undefined;
}
