import { ahead, type IdSet, prefetched } from "../../base/index.js";
import { bySize, type History, loadData } from "../../history/index.js";
import type { RunContext } from "../../runs/index.js";
import type { Additions, Draft, DraftEntry, GroupTraits } from "../plans/drafts.js";
import { loadEntryRows, type PlanEntry, planEntries } from "../plans/entries.js";
import type { PlanGroup } from "../plans/groups.js";
import type { Candidate } from "./candidates.js";
import type { KeyPlanner } from "./key-planner.js";

export interface Drafting {
  context: RunContext;
  history: History;
  draft: Pick<Draft, "groups" | "write">;
  open: readonly PlanGroup[];
  planKey: KeyPlanner;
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

interface Planned {
  added: DraftEntry[];
  replaced: PlanEntry[];
}

async function* planBatch(drafting: Drafting, candidates: Candidate[]): AsyncGenerator<Planned> {
  const { history, planKey, visited } = drafting;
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
    yield { added, replaced };
  }
}

/** Writes what each key needs into the draft. */
export async function draftCandidates(drafting: Drafting, batches: AsyncIterable<Candidate[]>): Promise<void> {
  async function* planned(): AsyncGenerator<Planned> {
    for await (const candidates of prefetched(batches)) yield* planBatch(drafting, candidates);
  }
  for await (const { added, replaced } of prefetched(planned())) {
    drafting.context.signal.throwIfAborted();
    await drafting.draft.write(added, replaced);
  }
}

const ADDITIONS_AT_A_TIME = 20_000;

/** Writes an addition for each version. That is all the store's work, so two of its connections share it. */
export async function draftAdditions(
  context: RunContext,
  draft: Draft,
  traits: GroupTraits,
  versions: IdSet,
  overhead: number,
) {
  async function* placed(): AsyncGenerator<Additions> {
    for (const ids of versions.batches(ADDITIONS_AT_A_TIME)) yield await draft.placeAdditions(traits, ids);
  }
  const written = ahead(prefetched(placed()), 2, (additions) => draft.writeAdditions(additions, overhead));
  for await (const _ of written) {
    context.signal.throwIfAborted();
  }
}

/** The entries of some open groups that no candidate has dealt with. */
export async function* unvisited(
  { history, visited }: Pick<Drafting, "history" | "visited">,
  groups: readonly PlanGroup[],
): AsyncGenerator<PlanEntry[]> {
  if (groups.length === 0) return;
  for await (const entries of planEntries(history, groups)) yield entries.filter(({ id }) => !visited.has(id));
}
