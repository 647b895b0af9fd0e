// The source's changes with what became of them, and delivered changes, for people and as JSON.

import type { ToldDecision, ToldDelivery, ToldEvent } from "../app/index.js";
import { visible } from "../base/index.js";
import { changeToJson } from "../rows/index.js";
import { changeLines } from "./changes.js";
import { colours, time } from "./text.js";

export function eventToJson({ snapshot, at, run, change, outcome, decisions }: ToldEvent) {
  return { snapshot, at, run, ...changeToJson(change), outcome, decisions };
}

/** Who decided, when and why. */
export function describeDecider(decision: ToldDecision | null | undefined): string {
  const by = decision?.decidedBy ? `${visible(decision.decidedBy)} at ${time(decision.at)}` : "the gate's policy";
  const { approvedBy = [], approvalsNeeded, pending } = decision ?? {};
  const count = approvalsNeeded
    ? ` (${approvedBy.length} of ${approvalsNeeded}: ${visible(approvedBy.join(", "))}${pending ? "; released nothing" : ""})`
    : "";
  return by + count + (decision?.comment ? `: ${visible(JSON.stringify(decision.comment))}` : "");
}

function describeOutcome({ state, deliveredAt, decision }: NonNullable<ToldEvent["outcome"]>): string {
  if (state === "HELD") return colours.yellow("held for review");
  if (state === "WITHHELD") return `${colours.red("withheld")}; rejected by ${describeDecider(decision)}`;
  const arrival = state === "DELIVERED" ? colours.green("delivered") : colours.yellow("not yet delivered");
  return `${arrival}${deliveredAt ? ` ${time(deliveredAt)}` : ""}; approved by ${describeDecider(decision)}`;
}

function describeEarlier(decision: ToldDecision): string {
  const { verdict } = decision;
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
  const { snapshot, at, change, outcome, decisions } = event;
  const remark = remarkOf(name, `snapshot ${snapshot}${at ? `, ${time(at)}` : ""}`);
  const fate = [
    ...decisions.filter((each) => each !== outcome?.decision).map(describeEarlier),
    ...(outcome ? [describeOutcome(outcome)] : delivers ? [colours.dim(NO_OUTCOME)] : []),
  ];
  return [...changeLines(change, { full, remark }), ...fate.map((line) => `  ${line}`)];
}

export function deliveryToJson({ cursor, at, run, restore, change, decision }: ToldDelivery) {
  return { cursor, at, run, restore, ...changeToJson(change), decision };
}

export function deliveryLines({ at, run, restore, change, decision }: ToldDelivery, { full, name }: Showing): string[] {
  const remark = remarkOf(name, `${restore ? "restored" : "delivered"} ${time(at)}, run ${run}`);
  return [
    ...changeLines(change, { full, remark }),
    ...(decision ? [`  approved by ${describeDecider(decision)}`] : []),
  ];
}
