import { judgeChange } from "../gate/rules.js";
import { readErasedKeys } from "../log/erasures.js";
import type { Boundary, History } from "../log/history.js";
import { IdSet } from "../log/id-set.js";
import type { Pipeline } from "../log/pipelines.js";
import { createDraft, type Draft, type DraftEntry, discardDraft } from "../log/plan-drafts.js";
import { loadEntryRows, type PlanEntry, planEntries } from "../log/plan-entries.js";
import { openGroups, type PlanGroup } from "../log/plan-groups.js";
import { readSnapshot } from "../log/snapshots.js";
import { bySize, loadData, versionsByKey } from "../log/versions.js";
import { ahead } from "./ahead.js";
import { type Candidate, changedSince, everyKey } from "./candidates.js";
import type { RunContext } from "./context.js";
import { isPolicyApproved, keyPlanner } from "./plan-key.js";
import type { Target } from "./target.js";

/** The changes that would make the destination equal to a snapshot: a draft, and what stays of the open entries. */
export interface Plan {
  draft: Draft;
  /** The open groups, counting only the entries that the draft doesn't replace. */
  carried: PlanGroup[];
  destinationRows: number;
}

export interface Drafting {
  context: RunContext;
  history: History;
  draft: Draft;
  open: readonly PlanGroup[];
  planKey: ReturnType<typeof keyPlanner>;
  /** The open entries that have been dealt with. */
  visited: IdSet;
}

async function openEntries({ history, open, visited }: Drafting, keys: string[]): Promise<Map<string, PlanEntry>> {
  const byKey = new Map<string, PlanEntry>();
  if (open.length === 0) return byKey;
  for await (const entries of planEntries(history, open, { keys, batchSize: keys.length + 1 })) {
    for (const entry of entries) if (!visited.has(entry.id)) byKey.set(entry.key, entry);
  }
  return byKey;
}

async function draftBatch(drafting: Drafting, candidates: Candidate[]): Promise<void> {
  const { history, draft, planKey, visited } = drafting;
  const groups = new Map(drafting.open.map((group) => [group.id, group]));
  const entries = await openEntries(
    drafting,
    candidates.map(({ key }) => key),
  );
  const versionsOf = ({ wanted, assumed, given }: Candidate) => [wanted, assumed, given];
  const bytesOf = (candidate: Candidate) =>
    versionsOf(candidate).reduce((sum, version) => sum + (version?.bytes ?? 0), entries.get(candidate.key)?.bytes ?? 0);
  for (const batch of bySize(candidates, bytesOf)) {
    const dataOf = await loadData(history, batch.flatMap(versionsOf));
    const rowsOf = await loadEntryRows(
      history,
      groups,
      batch.flatMap(({ key }) => entries.get(key) ?? []),
    );
    const added: DraftEntry[] = [];
    const replaced: PlanEntry[] = [];
    for (const candidate of batch) {
      const entry = entries.get(candidate.key);
      const group = entry && groups.get(entry.groupId);
      const planned = planKey(candidate, entry && group && { entry, group, ...rowsOf(entry) }, dataOf);
      if (typeof planned !== "string") added.push(planned);
      if (!entry || visited.has(entry.id)) continue;
      visited.add(entry.id);
      if (planned !== "unchanged") replaced.push(entry);
    }
    await draft.write(added, replaced);
  }
}

async function draftCandidates(drafting: Drafting, batches: AsyncIterable<Candidate[]>): Promise<void> {
  for await (const candidates of ahead(batches, 1, async (batch) => batch)) {
    drafting.context.signal.throwIfAborted();
    await draftBatch(drafting, candidates);
  }
}

async function* unvisited({ history, visited }: Drafting, groups: readonly PlanGroup[]): AsyncGenerator<PlanEntry[]> {
  if (groups.length === 0) return;
  for await (const entries of planEntries(history, groups)) yield entries.filter(({ id }) => !visited.has(id));
}

/** Plans from what the destination is known to have, reading only what changed since. */
async function draftFromLog(drafting: Drafting, planned: Boundary, snapshot: Boundary): Promise<void> {
  const { history, open } = drafting;
  await draftCandidates(drafting, changedSince(history, planned, snapshot));
  for await (const entries of unvisited(drafting, open.filter(isPolicyApproved))) {
    drafting.context.signal.throwIfAborted();
    const wanted = await versionsByKey(
      history,
      entries.map(({ key }) => key),
      snapshot.number,
    );
    await draftBatch(
      drafting,
      entries.map(({ key }) => ({ key, wanted: wanted.get(key) ?? null })),
    );
  }
}

/** Plans from the destination itself. Returns how many rows it has. */
export async function draftFromDestination(
  drafting: Drafting,
  {
    pipeline,
    target,
    snapshot,
    keys,
  }: { pipeline: Pipeline; target: Target; snapshot: number; keys?: ReadonlySet<string> },
): Promise<number> {
  const { context, history, draft, open } = drafting;
  await target.destination.check(target.shape, context.signal);
  const erased = await readErasedKeys(history.db, pipeline);
  let rows = 0;
  const onRows = (count: number) => {
    rows += count;
  };
  async function* wanted(): AsyncGenerator<Candidate[]> {
    for await (const batch of everyKey({ ...context, history, target, snapshot, erased, onRows })) {
      yield keys ? batch.filter(({ key }) => keys.has(key)) : batch;
    }
  }
  await draftCandidates(drafting, wanted());
  // Neither the destination nor the snapshot has these keys any more.
  for await (const entries of unvisited(drafting, open)) await draft.write([], entries);
  return rows;
}

/** Plans the newest snapshot of `history`. The destination is read unless what it has is known. */
export async function plan(
  context: RunContext,
  {
    history,
    pipeline,
    target,
    reconcile,
  }: { history: History; pipeline: Pipeline; target: Target; reconcile: boolean },
): Promise<Plan> {
  const { config, lease, store } = context;
  const snapshot = history.newest;
  await lease.write((tx) => discardDraft(tx, pipeline.id));
  const open = await openGroups(store.sql, pipeline.id);
  const draft = createDraft(lease, { snapshot: snapshot.number, restore: false });
  const planKey = keyPlanner(history, target, (change) => judgeChange(config.gate, change));
  const drafting = { context, history, draft, open, planKey, visited: new IdSet() };
  let { destinationRows } = pipeline;
  if (reconcile || config.reconcile || !target.exists || target.recipe !== pipeline.destinationRecipe) {
    destinationRows = await draftFromDestination(drafting, { pipeline, target, snapshot: snapshot.number });
  } else {
    await draftFromLog(drafting, await readSnapshot(store.sql, pipeline.id, pipeline.plannedSnapshot), snapshot);
  }
  const carried = open.map((group) => ({ ...group, count: group.count - (draft.replaced.get(group.id) ?? 0) }));
  return { draft, carried, destinationRows };
}
