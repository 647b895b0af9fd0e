import { RowtrailError } from "../base/index.js";
import type { Decision } from "../delivery/index.js";
import { membersOf, openHistory } from "../history/index.js";
import { decide, type Run, type WorkOptions } from "../runs/index.js";
import { type Asker, permitted, sees, seesGroupOf } from "./access.js";
import { encodeSelection, type GivenSelection } from "./keys.js";
import { requireTable, storedRun } from "./names.js";
import { OF_OTHERS } from "./notes.js";

interface DecideRequest extends Pick<Decision, "verdict" | "comment" | "withNeeded">, WorkOptions {
  only?: GivenSelection;
  /** Leaves a delivery that met a passing fault, or was stopped, to a worker. */
  requeue?: boolean;
}

/**
 * Approves or rejects what a run holds: a pipeline's, a group's, or that of one of its tables. Returns the run that had
 * the changes: a later one, if this one was superseded.
 */
export async function decideRun(caller: Asker, runId: string, request: DecideRequest): Promise<Run> {
  const asker = permitted(caller, "DECIDE");
  const { viewer, db } = asker;
  const run = await storedRun(asker, runId);
  const { pipeline } = run;
  if (request.only?.keys)
    await requireTable(asker, pipeline, "a key belongs to one table, so decide on that table's run");
  const only = request.only && encodeSelection(await openHistory(db, run.pipelineId), run, request.only);
  const decision = { ...request, only, by: viewer.name };
  if (pipeline.groupId === null || seesGroupOf(viewer, pipeline))
    return decide(asker.store, pipeline.runner, run, decision);
  const seen = (await membersOf(db, pipeline.groupId)).filter((table) => sees(viewer, table));
  return decide(asker.store, pipeline.runner, run, { ...decision, within: seen.map(({ id }) => id) }).catch((error) => {
    // Finding what a change needs opens all the tables.
    const isOfTable = error instanceof RowtrailError && /^table /i.test(error.message);
    throw isOfTable ? new RowtrailError(error.code, OF_OTHERS, { transient: error.transient }) : error;
  });
}
