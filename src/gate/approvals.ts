// Four eyes: how many people a held change needs, and who counts as one.

import type { GatePolicy } from "./policy.js";

export interface Person {
  /** Stays the same when the name changes. */
  id: string;
  name: string;
}

/** One person's approval of something that waits for more. */
export interface Approval extends Person {
  /** The id of the decision that gave it. */
  decision: string;
}

/** Who has to approve what a plan holds. */
export interface Quorum {
  needed: number;
  /** Who asked for a restore or a revert. */
  author?: Person;
}

/** A higher setting counts at once. A lower one waits for the next plan, so that the log has it before it is used. */
export function quorumOf(policy: GatePolicy | undefined, planned: Quorum | null): Quorum {
  return { ...planned, needed: Math.max(planned?.needed ?? 1, policy?.approvals ?? 1) };
}

/** An id starts with the way that its person came in: a token, sign-on or the command line. */
const wayIn = ({ id }: Person) => /^\w+:/.exec(id)?.[0];
const plainName = ({ name }: Person) =>
  name
    .replace(/^(cli|sso):|(?<=.)@.*/g, "")
    .normalize("NFKC")
    .toLowerCase();

/** One person may come in several ways, so the token "ana" counts as one with the account ana and with ana@example.com. */
export function isSamePerson(a: Person, b: Person): boolean {
  return wayIn(a) === wayIn(b) ? a.id === b.id : plainName(a) === plainName(b);
}

export function hasApproved(approvals: readonly Approval[], person: Person): boolean {
  return approvals.some((each) => isSamePerson(each, person));
}

export function withApproval(approvals: readonly Approval[], approval: Approval): Approval[] {
  return hasApproved(approvals, approval) ? [...approvals] : [...approvals, approval];
}

/** Whether these approvals are enough, once they include this person's. */
export function isEnough({ needed }: Quorum, approvals: readonly Approval[], person: Person): boolean {
  return approvals.length + Number(!hasApproved(approvals, person)) >= needed;
}

/** Where one approval is enough, the author may give it. */
export function isExcluded({ needed, author }: Quorum, person: Person): boolean {
  return needed > 1 && author !== undefined && isSamePerson(author, person);
}
