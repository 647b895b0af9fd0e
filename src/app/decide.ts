import type { Decision } from "../delivery/index.js";
import { openHistory } from "../history/index.js";
import { decide, type Run, type WorkOptions } from "../runs/index.js";
import { type Asker, requirePermission } from "./access.js";
import { encodeSelection, type GivenSelection } from "./keys.js";
import { storedRun } from "./names.js";

interface DecideRequest extends Pick<Decision, "verdict" | "comment">, WorkOptions {
  only?: GivenSelection;
  /** Leaves a delivery that met a passing fault, or was stopped, to a worker. */
  requeue?: boolean;
}

/** Approves or rejects what a run holds. Returns the run that had the changes: a later one, if this one was superseded. */
export async function decideRun(asker: Asker, runId: string, request: DecideRequest): Promise<Run> {
  requirePermission(asker.viewer, "DECIDE");
  const run = await storedRun(asker, runId);
  const only = request.only && encodeSelection(await openHistory(asker.db, run.pipelineId), run, request.only);
  return decide(asker.store, run.pipeline.config, run, { ...request, only, by: asker.viewer.name });
}
