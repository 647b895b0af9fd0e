import { type IdSet, prefetched } from "../../base/index.js";
import { type History, keysOfRows, loadData } from "../../history/index.js";
import { bySize, type Lease } from "../../store/index.js";
import type { Draft, DraftEntry } from "../plans/drafts.js";
import { loadEntryRows, type PlanEntry, planEntries } from "../plans/entries.js";
import type { PlanGroup } from "../plans/groups.js";
import type { Candidate } from "./candidates.js";
import type { KeyPlanner } from "./key-planner.js";

export interface Drafting {
  lease: Lease;
  history: History;
  draft: Pick<Draft, "groups" | "write">;
  open: readonly PlanGroup[];
  planKey: KeyPlanner;
  /** The open entries that have been dealt with. */
  visited: IdSet;
}

/** The candidates' keys, by each key that an open entry may have for their rows. */
async function byOpenKey({ history, open }: Drafting, candidates: Candidate[]): Promise<Map<string, string>> {
  const keys = candidates.map(({ key }) => key);
  const { era = 0 } = history.layouts.at(-1) ?? {};
  if (!open.some(({ snapshot, restore }) => snapshot < era && !restore)) return new Map(keys.map((key) => [key, key]));
  const chains = await keysOfRows(history, keys);
  return new Map(
    candidates.flatMap(({ key, wanted, seen }) =>
      [...(chains.get(key) ?? []), ...(wanted ? [] : (seen?.otherKeys() ?? []))].map((each) => [each, key]),
    ),
  );
}

async function openEntries(drafting: Drafting, candidates: Candidate[]): Promise<Map<string, PlanEntry>> {
  const { history, open, visited } = drafting;
  const byKey = new Map<string, PlanEntry>();
  if (open.length === 0) return byKey;
  const present = await byOpenKey(drafting, candidates);
  for await (const entries of planEntries(history, open, { keys: [...present.keys()], batchSize: present.size + 1 })) {
    for (const entry of entries) {
      const key = present.get(entry.key) ?? entry.key;
      if (!visited.has(entry.id)) byKey.set(key, { ...entry, key });
    }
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
  const entries = await openEntries(drafting, candidates);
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
    drafting.lease.signal.throwIfAborted();
    await drafting.draft.write(added, replaced);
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
