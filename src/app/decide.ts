import { codeOf, RowtrailError } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import type { Decision } from "../delivery/index.js";
import { membersOf, openHistory } from "../history/index.js";
import {
  type DecidedRun,
  decide,
  type Preview,
  previewDecision,
  type Run,
  type WorkOptions,
  withdraw,
} from "../runs/index.js";
import { type Asker, deciderOf, permitted, sees, seesGroupOf } from "./access.js";
import { encodeSelection, type GivenSelection } from "./keys.js";
import { requireTable, storedRun } from "./names.js";
import { OF_OTHERS } from "./notes.js";

interface Proposal extends Pick<Decision, "verdict" | "shown"> {
  only?: GivenSelection;
}

interface DecideRequest extends Proposal, Pick<Decision, "comment" | "withNeeded">, WorkOptions {
  /** Leaves a delivery that met a passing fault, or was stopped, to a worker. */
  requeue?: boolean;
  /** Any text, by which the same person can withdraw the decision while it waits its turn. */
  ticket?: string;
}

/** Gives `work` the proposal as the asker's decision, within the asker's scope. */
async function asDecision<Result>(
  caller: Asker,
  runId: string,
  { verdict, shown, only: given }: Proposal,
  work: (config: PipelineConfig | undefined, run: Run, decision: Decision) => Promise<Result>,
): Promise<Result> {
  const asker = permitted(caller, "DECIDE");
  const { viewer, db } = asker;
  const run = await storedRun(asker, runId);
  const { pipeline } = run;
  if (given?.keys) await requireTable(asker, pipeline, "a key belongs to one table, so decide on that table's run");
  const only = given && encodeSelection(await openHistory(db, run.pipelineId), run, given);
  const decision = { verdict, shown, only, ...deciderOf(asker) };
  if (pipeline.groupId === null || seesGroupOf(viewer, pipeline)) return work(pipeline.runner, run, decision);
  const seen = (await membersOf(db, pipeline.groupId)).filter((table) => sees(viewer, table));
  return work(pipeline.runner, run, { ...decision, within: seen.map(({ id }) => id) }).catch((error) => {
    // Finding what a change needs opens all the tables.
    const isOfTable = error instanceof RowtrailError && /^table /i.test(error.message);
    throw isOfTable ? new RowtrailError(error.code, OF_OTHERS, { transient: error.transient }) : error;
  });
}

/**
 * Approves or rejects what a run holds: a pipeline's, a group's, or that of one of its tables. Returns the run that had
 * the changes: a later one, if this one was superseded.
 */
export async function decideRun(asker: Asker, runId: string, given: DecideRequest): Promise<DecidedRun> {
  const { only: _only, ...request } = given;
  let { config } = asker;
  // The gate's settings count as they are when the decision is made, so one that waited through a reload starts anew.
  async function onTurn(): Promise<void> {
    config = (await asker.confirm?.()) ?? config;
    if (config !== asker.config) throw new RowtrailError("RELOADED", "The configuration was reloaded.");
  }
  return asDecision(asker, runId, given, (runner, run, decision) =>
    decide(asker.store, runner, run, { ...request, ...decision, onTurn }),
  ).catch((error) => {
    if (codeOf(error) !== "RELOADED") throw error;
    return decideRun({ ...asker, config }, runId, given);
  });
}

export function previewRun(asker: Asker, runId: string, request: Proposal & { signal: AbortSignal }): Promise<Preview> {
  return asDecision(asker, runId, request, (config, run, decision) =>
    previewDecision(asker.store, config, run, decision, request.signal),
  );
}

/** Withdraws the asker's own decision on a run, unless it has been made. */
export async function withdrawDecision(asker: Asker, runId: string, ticket: string): Promise<Run> {
  const run = await storedRun(permitted(asker, "DECIDE"), runId);
  await withdraw(asker.store, run, deciderOf(asker), ticket);
  return run;
}
