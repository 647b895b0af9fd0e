import { judgeChange, looksAtFields } from "../gate/rules.js";
import { versionIdsOf } from "../log/chunks.js";
import { rowOverhead } from "../log/diff-documents.js";
import { readErasedKeys, recordErasedInDestination } from "../log/erasures.js";
import type { History } from "../log/history.js";
import { IdSet } from "../log/id-set.js";
import type { Pipeline } from "../log/pipelines.js";
import { createDraft, type Draft, discardDraft, type Fate, repeatedDelete } from "../log/plan-drafts.js";
import { openGroups, type PlanGroup } from "../log/plan-groups.js";
import { readSnapshot } from "../log/snapshots.js";
import { versionsByKey } from "../log/versions.js";
import type { RunContext } from "./context.js";
import { type Candidate, changedSince, duplicateInDestination, missingKeys, seenKeys } from "./plan/candidates.js";
import { type Drafting, draftAdditions, draftCandidates, unvisited } from "./plan/draft.js";
import { firstFate, isPolicyApproved, keyPlanner } from "./plan/key-planner.js";
import type { Target } from "./target.js";

/** The changes that would make the destination equal to a snapshot: a draft, and what stays of the open entries. */
export interface Plan {
  draft: Draft;
  /** The open groups, counting only the entries that the draft doesn't replace. */
  carried: PlanGroup[];
  destinationRows: number;
}

/** Plans from what the destination is known to have, reading only what changed since. */
async function draftFromLog(drafting: Drafting, pipeline: Pipeline, target: Target): Promise<void> {
  const { context, history, open } = drafting;
  const [planned, snapshot] = [await readSnapshot(history.db, pipeline.id, pipeline.plannedSnapshot), history.newest];
  async function* undelivered(): AsyncGenerator<Candidate[]> {
    for await (const entries of unvisited(drafting, open.filter(isPolicyApproved))) {
      const keys = entries.map(({ key }) => key);
      const wanted = await versionsByKey(history, keys, snapshot.number);
      yield keys.map((key) => ({ key, wanted: wanted.get(key) ?? null }));
    }
  }
  const filtered = context.config.transformers.insertion.some(({ transformer }) => transformer === "frames.filter");
  const allLogged = target.shape.owned && pipeline.historyDays === null && pipeline.prunedThrough === 0;
  await draftCandidates(drafting, changedSince(history, planned, snapshot, { filtered, allLogged }));
  await draftCandidates(drafting, undelivered());
}

export interface Reconciling {
  pipeline: Pipeline;
  target: Target;
  snapshot: number;
  /** Plan only these keys. */
  keys?: ReadonlySet<string>;
  /** The fate of every addition, when no row needs a look to tell. A first load then stays inside the store. */
  additions?: Fate;
}

/** Plans from the destination itself. Returns how many rows it has. */
export async function draftFromDestination(drafting: Drafting, reconciling: Reconciling): Promise<number> {
  const { context, history, draft, open } = drafting;
  const { pipeline, target, snapshot, keys, additions } = reconciling;
  await target.destination.check(target.shape, context.signal);
  const erased = await readErasedKeys(history.db, pipeline);
  const missing = await versionIdsOf(history.db, { pipelineId: pipeline.id, number: snapshot });
  const wanted = (batch: Candidate[]) => (keys ? batch.filter(({ key }) => keys.has(key)) : batch);
  let rows = 0;
  async function* candidates(): AsyncGenerator<Candidate[]> {
    for await (const batch of target.exists
      ? seenKeys({ ...context, history, target, snapshot, erased, missing })
      : []) {
      rows += batch.length;
      yield wanted(batch);
    }
    for await (const batch of additions ? [] : missingKeys(history, missing)) yield wanted(batch);
  }
  await draftCandidates(drafting, candidates());
  if (erased.met.size > 0) await context.lease.write((tx) => recordErasedInDestination(tx, pipeline.id, erased.met));
  if (additions) await draftAdditions(drafting, additions, missing, rowOverhead(target.layout.columns));
  // Neither the destination nor the snapshot has these keys any more.
  for await (const entries of unvisited(drafting, open)) await draft.write([], entries);
  // Keys that the snapshot has are checked as they are read. The others are too many to remember.
  const repeated = await repeatedDelete(history.db, draft, open);
  if (repeated !== undefined) throw duplicateInDestination(target, repeated);
  return rows;
}

export interface Planning {
  history: History;
  pipeline: Pipeline;
  target: Target;
  reconcile: boolean;
}

/** Plans the newest snapshot of `history`. The destination is read unless what it has is known. */
export async function plan(context: RunContext, { history, pipeline, target, reconcile }: Planning): Promise<Plan> {
  const { config, lease, store } = context;
  const snapshot = history.newest;
  await lease.write((tx) => discardDraft(tx, pipeline.id));
  const open = await openGroups(store.sql, pipeline.id);
  const draft = createDraft(lease, { snapshot: snapshot.number, restore: false });
  const moved = target.destination.identity !== pipeline.destinationIdentity;
  const planKey = keyPlanner(history, target, (change) => judgeChange(config.gate, change), { moved });
  const drafting = { context, history, draft, open, planKey, visited: new IdSet() };
  let { destinationRows } = pipeline;
  if (reconcile || config.reconcile || !target.exists || target.recipe !== pipeline.destinationRecipe) {
    const alike = open.length === 0 && config.transformers.insertion.length === 0 && !looksAtFields(config.gate, "ADD");
    const additions = alike ? firstFate("ADD", judgeChange(config.gate, { kind: "ADD", fields: [] })) : undefined;
    destinationRows = await draftFromDestination(drafting, { pipeline, target, snapshot: snapshot.number, additions });
  } else {
    await draftFromLog(drafting, pipeline, target);
  }
  const carried = open.map((group) => ({ ...group, count: group.count - (draft.replaced.get(group.id) ?? 0) }));
  return { draft, carried, destinationRows };
}
