// The destination can change while a plan waits, and a delivery can do more than it was asked to.

import { counted, IdSet, RowtrailError } from "../base/index.js";
import type { Disposition } from "../gate/index.js";
import { findSnapshot, layoutAt, openHistory, readPipeline } from "../history/index.js";
import type { Run, RunContext } from "../runs/index.js";
import type { Db } from "../store/index.js";
import { commitFound } from "./copies.js";
import { countUnrestored } from "./decisions.js";
import { saveWitness } from "./deliveries.js";
import { draftAgainst, isAdopting } from "./planner/from-destination.js";
import type { Draft } from "./plans/drafts.js";
import { groupsOfRun, type PlanGroup } from "./plans/groups.js";
import { openTarget, requirePlannedDestination } from "./target.js";
import { doubted, inspect } from "./witness.js";

/** Stands in for a draft, and counts how a plan made now would differ from the one that is open. */
function differenceCounter(db: Db, run: Run, open: readonly PlanGroup[]) {
  const approved = new Set(open.filter(({ state }) => state === "APPROVED").map(({ id }) => id));
  const counts = { any: 0, approved: 0, unplanned: 0 };
  const write: Draft["write"] = async (added, replaced) => {
    const groupOf = new Map(replaced.map(({ key, groupId }) => [key, groupId]));
    counts.any += added.length + replaced.length;
    const keys = added.map(({ key }) => key);
    counts.approved += keys.filter((key) => approved.has(groupOf.get(key) ?? 0)).length;
    // What a person has restored differs on purpose.
    counts.unplanned += await countUnrestored(
      db,
      run,
      keys.filter((key) => !groupOf.has(key)),
    );
  };
  return { counts, draft: { groups: [], write } };
}

const UNJUDGED: Disposition = { state: "HELD", risk: "LOW", rule: null, reasons: [] };

/**
 * Reads the destination unless its witness vouches for it. Throws if delivering would overwrite what nobody was shown.
 * Returns the error that the run must end with, rather than succeed, if rows outside its plan have changed.
 */
export async function recheck(context: RunContext, run: Run): Promise<RowtrailError | undefined> {
  const { store, config, lease, signal } = context;
  const pipeline = await readPipeline(store.sql, run.pipelineId);
  requirePlannedDestination(config, pipeline, run);
  const isRestore = run.restoredSnapshot !== null;
  const snapshot = run.restoredSnapshot ?? pipeline.plannedSnapshot;
  const history = await openHistory(store.sql, pipeline.id);
  const target = await openTarget(config, pipeline, layoutAt(history, snapshot || history.newest.number), signal);
  const { witness, difference, stamped } = await inspect(target, pipeline, signal);
  if (difference === undefined) return undefined;

  const advice = isRestore ? "Reject the restore if it is held, and restore again." : "Sync again to plan anew.";
  const changed = (what: string) => new RowtrailError("DESTINATION_CHANGED", `${what} ${advice}`);
  if (snapshot > 0 && !(await findSnapshot(store.sql, pipeline.id, { number: snapshot }))) {
    throw changed(`The destination may have changed since this was planned: ${difference}.`);
  }
  // The planner judges again whatever only the policy approved. Here every entry should stay if it can.
  const open = (await groupsOfRun(store.sql, run.id))
    .filter(({ state }) => state !== "DELIVERED")
    .map((group) => ({ ...group, byPerson: true }));
  const { counts, draft } = differenceCounter(store.sql, run, open);
  const { found } = await draftAgainst(
    { context, history, draft, open, visited: new IdSet() },
    {
      pipeline,
      target: { ...target, stamped },
      snapshot,
      judge: () => UNJUDGED,
      keepFound: await isAdopting(store.sql, pipeline, target),
    },
  );
  if (counts.approved > 0) {
    const rows = counted(counts.approved, "approved row");
    throw changed(
      `Nothing was delivered, since the destination's copy of ${rows} has changed after the plan was made.`,
    );
  }
  await lease.write(async (tx) => {
    for (const id of found) await commitFound(tx, run, id);
    // The stored witness vouches for what the log expects, and a restore's plan isn't that.
    await saveWitness(tx, pipeline.id, counts.any === 0 && !isRestore ? witness : doubted(witness));
  });
  if (counts.unplanned === 0 || (isRestore && !pipeline.restoresAll)) return undefined;
  const what = `The approved changes were delivered, but the destination now differs in ${counted(counts.unplanned, "row")}`;
  return changed(`${what}: someone has edited it, or a trigger or foreign key has.`);
}
