import { IdSet } from "../../base/index.js";
import type { Inspection, Witness } from "../../connectors/index.js";
import {
  type FileEnd,
  type GatedChange,
  judgeChange,
  looksAtFields,
  partLostLineEnd,
  type Signs,
  type SourceMarks,
  watchChanges,
} from "../../gate/index.js";
import {
  type History,
  type Pipeline,
  readSnapshot,
  type Snapshot,
  versionsById,
  versionsByKey,
} from "../../history/index.js";
import type { RunContext } from "../../runs/index.js";
import { lastOwnDiff, NOWHERE } from "../deliveries.js";
import { rowOverhead } from "../documents/stored.js";
import { createDraft, type Draft, discardDraft } from "../plans/drafts.js";
import { openGroups, type PlanGroup } from "../plans/groups.js";
import { storesRows, type Target } from "../target.js";
import { inspect, vouches } from "../witness.js";
import { type Candidate, changedSince } from "./candidates.js";
import { type Drafting, draftAdditions, draftCandidates, unvisited } from "./draft.js";
import { inheritFound } from "./found.js";
import { draftAgainst, isAdopting } from "./from-destination.js";
import { firstTraits, isPolicyApproved, keyPlanner } from "./key-planner.js";

/** The changes that would make the destination equal to a snapshot: a draft, and what stays of the open entries. */
export interface Plan {
  draft: Draft;
  /** The open groups, counting only the entries that the draft doesn't replace. */
  carried: PlanGroup[];
  destinationRows: number;
  witness: Witness | null;
  /** Why the destination was read although it should have been known. */
  difference: string | undefined;
  /** Nothing has been delivered to it yet. */
  adopting: boolean;
  /** The ids of draft copies of it. */
  found: number[];
  signs: Signs;
}

const filtersRows = ({ transformers }: Target) =>
  transformers.insertion.some(({ transformer }) => transformer === "frames.filter");

/** Plans from the snapshot that the destination is known to have, reading only what changed since. */
async function draftFromLog(drafting: Drafting, target: Target, known: Snapshot): Promise<void> {
  const { history, open } = drafting;
  const snapshot = history.newest;
  async function* undelivered(): AsyncGenerator<Candidate[]> {
    for await (const entries of unvisited(drafting, open.filter(isPolicyApproved))) {
      const keys = entries.map(({ key }) => key);
      const wanted = await versionsByKey(history, keys, snapshot.number);
      yield keys.map((key) => ({ key, wanted: wanted.get(key) ?? null }));
    }
  }
  await draftCandidates(drafting, changedSince(history, known, snapshot, filtersRows(target)));
  await draftCandidates(drafting, undelivered());
}

async function fileEndOf(history: History, was: SourceMarks, is: SourceMarks): Promise<FileEnd | undefined> {
  if (partLostLineEnd(was, is)) return "any row";
  if (was.endsLine !== true || is.endsLine !== false) return undefined;
  const versions = await versionsById(history, [was.lastVersion ?? 0, is.lastVersion ?? 0]);
  const keyOf = ({ lastVersion = 0 }: SourceMarks) => versions.get(lastVersion)?.key ?? undefined;
  return { was: keyOf(was), is: keyOf(is) };
}

export interface Planning {
  history: History;
  pipeline: Pipeline;
  target: Target;
  reconcile: boolean;
  /** What the source said about itself when it was last trusted, and now. */
  marks: { was: SourceMarks; is: SourceMarks };
  /** Keep no copy of a destination that is adopted. */
  rehearsal?: boolean;
}

/** The snapshot that the destination should have, apart from open entries. Undefined if it has to be read. */
async function knownSnapshot(
  { config, store }: RunContext,
  { history, pipeline, target, reconcile }: Planning,
  anyOpen: boolean,
): Promise<Snapshot | undefined> {
  const read = (number: number) => (number === 0 ? undefined : readSnapshot(store.sql, pipeline.id, number));
  if (target.destination.identity === NOWHERE) {
    // Before it had a gate, the pipeline gave out each snapshot's own diff.
    return read(Math.max(pipeline.plannedSnapshot, anyOpen ? 0 : await lastOwnDiff(store.sql, pipeline.id)));
  }
  if (reconcile || config.reconcile || !target.exists || target.recipe !== pipeline.destinationRecipe) return undefined;
  const planned = await read(pipeline.plannedSnapshot);
  // A row that the filter dropped may be in the destination all the same, from before or from someone else.
  const doubtful =
    planned && filtersRows(target) && storesRows(config) && planned.lastVersion < history.newest.lastVersion;
  return doubtful ? undefined : planned;
}

async function startDraft(context: RunContext, { history, pipeline, target, marks }: Planning, open: PlanGroup[]) {
  const { config, lease } = context;
  await lease.write((tx) => discardDraft(tx, pipeline.id));
  const draft = createDraft(lease, { snapshot: history.newest.number, restore: false, layout: null });
  const { signs, watch } = watchChanges(await fileEndOf(history, marks.was, marks.is));
  function judge(change: GatedChange) {
    watch(change);
    return judgeChange(config.gate, change);
  }
  const moved = target.destination.identity !== pipeline.destinationIdentity;
  return { drafting: { context, history, draft, open, visited: new IdSet() }, draft, signs, judge, moved };
}

type Drafted = Pick<Plan, "draft" | "signs" | "destinationRows" | "found">;

async function planFromLog(
  context: RunContext,
  planning: Planning,
  open: PlanGroup[],
  known: Snapshot,
): Promise<Drafted> {
  const { history, pipeline, target } = planning;
  const { drafting, draft, signs, judge, moved } = await startDraft(context, planning, open);
  await draftFromLog({ ...drafting, planKey: keyPlanner(history, target, judge, { moved }) }, target, known);
  const destinationRows = known.number === pipeline.plannedSnapshot ? pipeline.destinationRows : known.rowCount;
  return { draft, signs, destinationRows, found: [] };
}

async function planByReading(
  context: RunContext,
  planning: Planning,
  open: PlanGroup[],
  { difference, stamped, copying }: Pick<Inspection, "difference" | "stamped"> & { copying: boolean },
): Promise<Drafted> {
  const { gate } = context.config;
  const { history, pipeline, target } = planning;
  const { drafting, draft, signs, judge, moved } = await startDraft(context, planning, open);
  // When no added row needs a look, a first load stays inside the store.
  const alike = open.length === 0 && target.transformers.insertion.length === 0 && !looksAtFields(gate, "ADD");
  const traits = firstTraits("ADD", judgeChange(gate, { kind: "ADD", fields: [] }));
  const addAll = (versions: IdSet) =>
    draftAdditions(context, draft, traits, versions, rowOverhead(target.layout.columns));
  const former = moved && target.exists && difference === undefined ? pipeline.destinationIdentity : null;
  const inherited = copying && former ? await inheritFound(context, target, former) : [];
  const { rows, found } = await draftAgainst(drafting, {
    pipeline,
    target: { ...target, stamped },
    snapshot: history.newest.number,
    judge,
    moved,
    keepFound: copying && inherited.length === 0,
    addMissing: alike ? addAll : undefined,
  });
  return { draft, signs, destinationRows: rows, found: [...found, ...inherited] };
}

/** Plans the newest snapshot of `history`. The destination is read unless its witness shows that it is as we left it. */
export async function plan(context: RunContext, planning: Planning): Promise<Plan> {
  const { store, signal } = context;
  const { pipeline, target } = planning;
  const open = await openGroups(store.sql, pipeline.id);
  const adopting = await isAdopting(store.sql, pipeline, target);
  const known = await knownSnapshot(context, planning, open.length > 0);
  // The witness takes a scan of the destination and nearly always matches, so the store plans meanwhile.
  const both = [inspect(target, pipeline, signal), known && planFromLog(context, planning, open, known)] as const;
  await Promise.allSettled(both);
  const [{ witness, difference, stamped }, assumed] = await Promise.all(both);
  const copying = adopting && !planning.rehearsal;
  const drafted =
    assumed && difference === undefined
      ? assumed
      : await planByReading(context, planning, open, { difference, stamped, copying });
  const { groups, replaced } = drafted.draft;
  const carried = open.map((group) => ({ ...group, count: group.count - (replaced.get(group.id) ?? 0) }));
  const moved = target.destination.identity !== pipeline.destinationIdentity;
  const expected = planning.reconcile || moved || pipeline.destinationRecipe === null;
  // Without an earlier witness there is no news, unless the reading finds something to do.
  const news = !expected && (vouches(pipeline.destinationWitness) || groups.length > 0);
  return { ...drafted, carried, witness, difference: news ? difference : undefined, adopting };
}
