// The source's changes with what became of them, and delivered changes, for people and as JSON.

import { feedCursor } from "../app/index.js";
import { visible } from "../base/index.js";
import {
  type DecisionEvent,
  type DeliveredChange,
  decisionsById,
  decisionsOn,
  type Outcome,
  outcomesOf,
} from "../delivery/index.js";
import { type History, type RowEvent, type Snapshot, snapshotsByNumber } from "../history/index.js";
import { changeToJson } from "../rows/index.js";
import type { Db } from "../store/index.js";
import { changeLines } from "./changes.js";
import { colours, time } from "./text.js";

export interface ToldEvent extends RowEvent {
  history: History;
  sealed: Snapshot | undefined;
  outcome: Outcome | undefined;
  decisions: DecisionEvent[];
}

/** The items of each history, in their order. */
export function byHistory<T extends { history: History }>(items: readonly T[]): [History, T[]][] {
  const groups = new Map<History, T[]>();
  for (const item of items) groups.get(item.history)?.push(item) ?? groups.set(item.history, [item]);
  return [...groups];
}

export async function withOutcomes(events: readonly (RowEvent & { history: History })[]): Promise<ToldEvent[]> {
  const told = events.map((event): ToldEvent => ({ ...event, sealed: undefined, outcome: undefined, decisions: [] }));
  for (const [history, own] of byHistory(told)) {
    const { db, pipelineId } = history;
    const [ids, numbers] = [own.map(({ id }) => id), own.map(({ snapshot }) => snapshot)];
    const snapshots = new Map((await snapshotsByNumber(db, pipelineId, numbers)).map((each) => [each.number, each]));
    const outcomes = new Map((await outcomesOf(history, ids)).map((each) => [each.id, each]));
    const decisions = new Map((await decisionsOn(history, ids)).map((each) => [each.id, each.decisions]));
    for (const event of own) {
      event.sealed = snapshots.get(event.snapshot);
      event.outcome = outcomes.get(event.id);
      event.decisions = decisions.get(event.id) ?? [];
    }
  }
  return told;
}

/** A hold that goes on in a later plan stands under its first decision. */
function standing({ outcome, decisions }: ToldEvent): DecisionEvent | undefined {
  return outcome && (decisions.find(({ subject }) => subject === outcome.decisionId) ?? decisions.at(-1));
}

export function decisionToJson({ subject, data, at, note }: DecisionEvent) {
  return { verdict: data.verdict, decidedBy: data.decidedBy, at, comment: note, id: subject };
}

export function eventToJson(event: ToldEvent) {
  const { snapshot, sealed, change, outcome, decisions } = event;
  const decision = standing(event);
  return {
    snapshot,
    at: sealed?.createdAt,
    run: sealed?.runId,
    ...changeToJson(change),
    outcome: outcome
      ? { state: outcome.state, deliveredAt: outcome.deliveredAt, decision: decision ? decisionToJson(decision) : null }
      : null,
    decisions: decisions.map(decisionToJson),
  };
}

/** Who decided, when and why. */
export function describeDecider(decision: DecisionEvent | undefined): string {
  const person = decision?.data.decidedBy;
  const by = decision && person ? `${visible(person)} at ${time(decision.at)}` : "the gate's policy";
  return by + (decision?.note ? `: ${visible(JSON.stringify(decision.note))}` : "");
}

function describeOutcome({ state, deliveredAt }: Outcome, decision: DecisionEvent | undefined): string {
  if (state === "HELD") return colours.yellow("held for review");
  if (state === "WITHHELD") return `${colours.red("withheld")}; rejected by ${describeDecider(decision)}`;
  const arrival = state === "DELIVERED" ? colours.green("delivered") : colours.yellow("not yet delivered");
  return `${arrival}${deliveredAt ? ` ${time(deliveredAt)}` : ""}; approved by ${describeDecider(decision)}`;
}

function describeEarlier(decision: DecisionEvent): string {
  const { verdict } = decision.data;
  return verdict === "HELD"
    ? `held at ${time(decision.at)}`
    : `${verdict.toLowerCase()} by ${describeDecider(decision)}`;
}

const NO_OUTCOME = "not delivered on its own: a later change overtook it, or the destination didn't need it";

export interface Showing {
  full?: boolean;
  /** The pipeline's name, where several are listed. */
  name?: string;
}

const remarkOf = (name: string | undefined, text: string) => colours.dim(name ? `${visible(name)}, ${text}` : text);

export function eventLines(event: ToldEvent, { full, name, delivers }: Showing & { delivers?: boolean }): string[] {
  const { snapshot, sealed, change, outcome, decisions } = event;
  const decision = standing(event);
  const remark = remarkOf(name, `snapshot ${snapshot}${sealed ? `, ${time(sealed.createdAt)}` : ""}`);
  const fate = [
    ...decisions.filter((each) => each !== decision).map(describeEarlier),
    ...(outcome ? [describeOutcome(outcome, decision)] : delivers ? [colours.dim(NO_OUTCOME)] : []),
  ];
  return [...changeLines(change, { full, remark }), ...fate.map((line) => `  ${line}`)];
}

export type ToldDelivery<T = DeliveredChange> = T & { decision: DecisionEvent | undefined };

export async function withApprovals<T extends DeliveredChange>(
  db: Db,
  changes: readonly T[],
): Promise<ToldDelivery<T>[]> {
  const ids = [...new Set(changes.flatMap(({ decisionId }) => decisionId ?? []))];
  const decisions = new Map((ids.length > 0 ? await decisionsById(db, ids) : []).map((each) => [each.subject, each]));
  return changes.map((change) => ({ ...change, decision: decisions.get(change.decisionId) }));
}

export function deliveryToJson({ place, arrival, restore, change, decision }: ToldDelivery) {
  return {
    cursor: feedCursor(place),
    at: arrival.deliveredAt,
    run: arrival.runId,
    restore,
    ...changeToJson(change),
    decision: decision ? decisionToJson(decision) : null,
  };
}

export function deliveryLines({ arrival, restore, change, decision }: ToldDelivery, { full, name }: Showing): string[] {
  const remark = remarkOf(
    name,
    `${restore ? "restored" : "delivered"} ${time(arrival.deliveredAt)}, run ${arrival.runId}`,
  );
  return [
    ...changeLines(change, { full, remark }),
    ...(decision ? [`  approved by ${describeDecider(decision)}`] : []),
  ];
}
