// A decision that waits its turn can be withdrawn, from any process. Its ticket gives the id that it will have, and
// whichever of the two reaches the log first takes that id.

import { createHash } from "node:crypto";
import { RowtrailError } from "../base/index.js";
import { type Decider, deliveryEvent, personOf } from "../delivery/index.js";
import { append, type Db, type Lease, lockLog, type Store, withLease } from "../store/index.js";
import type { WorkOptions } from "./progress.js";
import type { Run } from "./runs.js";

const LOOK_EVERY_MS = 300;

/** A ticket counts only for one person and one run, so nobody can withdraw another's decision. */
export function decisionIdOf(run: Pick<Run, "id">, decider: Decider, ticket: string): string {
  const hex = createHash("sha256")
    .update(JSON.stringify([run.id, personOf(decider).id, ticket]))
    .digest("hex");
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

async function answerTo(db: Db, id: string | undefined): Promise<string | undefined> {
  if (id === undefined) return undefined;
  return (await db<{ type: string }[]>`select type from rowtrail.events where subject = ${id}`)[0]?.type;
}

const refusalFor = (answer: string) =>
  answer === "DecisionWithdrawn"
    ? new RowtrailError("WITHDRAWN", "The decision was withdrawn before its turn came. Nothing was decided.")
    : new RowtrailError("ALREADY_DECIDED", "A decision with this ticket has been made. Give each its own ticket.");

/** Needs the pipeline's lock. */
export async function refuseIfAnswered(db: Db, id: string | undefined): Promise<void> {
  const answer = await answerTo(db, id);
  if (answer !== undefined) throw refusalFor(answer);
}

/** Waits for the lease ahead of syncs, and gives up once the decision with that id is withdrawn. */
export function inTurn<T>(
  store: Store,
  pipelineId: number,
  id: string | undefined,
  options: WorkOptions,
  work: (lease: Lease) => Promise<T>,
): Promise<T> {
  const waiting = new AbortController();
  async function look(): Promise<void> {
    const answer = await answerTo(store.sql, id);
    if (answer !== undefined) waiting.abort(refusalFor(answer));
  }
  // Looking only shortens the wait, so a look that fails is no matter.
  const looks = id === undefined ? undefined : setInterval(() => look().catch(() => {}), LOOK_EVERY_MS);
  const signal = AbortSignal.any([waiting.signal, ...(options.signal ? [options.signal] : [])]);
  return withLease(store, pipelineId, { ...options, signal, urgent: true }, (lease) => {
    clearInterval(looks);
    return work(lease);
  }).finally(() => clearInterval(looks));
}

/** Makes sure that the decision with this ticket is never made, even if it has yet to arrive. Throws if it has been. */
export async function withdraw(store: Store, run: Pick<Run, "id" | "pipelineId">, decider: Decider, ticket: string) {
  const { id: runId, pipelineId } = run;
  const subject = decisionIdOf(run, decider, ticket);
  await store.sql.begin(async (tx) => {
    await lockLog(tx, pipelineId);
    const answer = await answerTo(tx, subject);
    if (answer === undefined)
      await append(tx, [deliveryEvent("DecisionWithdrawn", { pipelineId, runId, subject }, { by: decider.by })]);
    if (answer !== "GateDecided") return;
    throw new RowtrailError(
      "TOO_LATE",
      "The decision has already been made, so it can't be withdrawn. What it delivers can be undone by reverting the run.",
    );
  });
}
