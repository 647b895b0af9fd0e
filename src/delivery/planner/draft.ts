import { type IdSet, prefetched } from "../../base/index.js";
import { type History, keysAt, keysOfRows, loadData, type Version, versionsByKey } from "../../history/index.js";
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
      // Under a new key, one entry can become a delete and an insert.
      if (!visited.has(entry.id) || key !== entry.key) byKey.set(key, { ...entry, key });
    }
  }
  return byKey;
}

/** For each row whose open update would now give it another key: the version that it has under that. */
async function movedRows({ history, open }: Drafting, candidates: Candidate[], entries: Map<string, PlanEntry>) {
  const { era = 0 } = history.layouts.at(-1) ?? {};
  const updates = new Set(open.filter(({ kind, snapshot }) => kind === "UPDATE" && snapshot < era).map(({ id }) => id));
  const leaving = candidates.flatMap(({ key, wanted, seen }) =>
    !wanted && updates.has(entries.get(key)?.groupId ?? 0)
      ? (seen?.otherKeys().map((former) => ({ key, former })) ?? [])
      : [],
  );
  if (leaving.length === 0) return new Map<string, Version>();
  const present = await keysAt(
    history,
    leaving.map(({ former }) => former),
    history.newest.number,
  );
  const versions = await versionsByKey(history, [...present.values()], history.newest.number);
  return new Map(
    leaving.flatMap(({ key, former }) =>
      [versions.get(present.get(former) ?? "") ?? []].flat().map((version) => [key, version]),
    ),
  );
}

interface Planned {
  added: DraftEntry[];
  replaced: PlanEntry[];
}

async function* planBatch(drafting: Drafting, candidates: Candidate[]): AsyncGenerator<Planned> {
  const { history, planKey, visited } = drafting;
  const groups = new Map(drafting.open.map((group) => [group.id, group]));
  const entries = await openEntries(drafting, candidates);
  const moved = await movedRows(drafting, candidates, entries);
  const versionsOf = ({ key, wanted, assumed, given }: Candidate) => [wanted, assumed, given, moved.get(key)];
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
      const planned = planKey(
        candidate,
        entry && group && { entry, group, moved: moved.get(candidate.key), ...rowsOf(entry) },
        dataOf,
      );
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
