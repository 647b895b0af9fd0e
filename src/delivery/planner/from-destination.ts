// Plans from the destination itself, rather than from what it is known to have.

import type { IdSet } from "../../base/index.js";
import type { Disposition, GatedChange } from "../../gate/index.js";
import {
  erasedInDestination,
  type Layout,
  type Pipeline,
  readErasedKeys,
  readReach,
  versionIdsAt,
} from "../../history/index.js";
import { type Db, record } from "../../store/index.js";
import { firstDelivery } from "../deliveries.js";
import { type DestinationState, NOWHERE } from "../destination-state.js";
import { repeatedDelete } from "../plans/drafts.js";
import { mayLoseHeirs, type Target } from "../target.js";
import { type Candidate, duplicateInDestination, missingKeys, seenKeys } from "./candidates.js";
import { type Drafting, draftCandidates, unvisited } from "./draft.js";
import { foundCandidates, foundLayout, foundPlanner, requireFound } from "./found.js";
import { foundKeeper } from "./keep-found.js";
import { keyPlanner } from "./key-planner.js";

export interface Reconciling {
  pipeline: Pipeline;
  known: DestinationState;
  target: Target;
  /** 0 is the destination as it was found. */
  snapshot: number;
  judge(change: GatedChange): Disposition;
  /** Plan only these keys. */
  keys?: ReadonlySet<string>;
  /** What is open was planned for another destination. */
  moved?: boolean;
  /** Copy the rows that are read. */
  keepFound: boolean;
  /** Plans the snapshot's rows that the destination lacks, in place of a look at each. */
  addMissing?(versions: IdSet): Promise<void>;
  /** For snapshot 0: the columns to plan in, unless the open groups have them. */
  layout?: Layout;
}

/** Whether the destination is still as it was found. */
export async function isAdopting(db: Db, { id }: Pipeline, { destination }: Target): Promise<boolean> {
  return destination.identity !== NOWHERE && !(await firstDelivery(db, id, destination.identity));
}

type Unplanned = Omit<Drafting, "planKey">;

const among = (keys: ReadonlySet<string> | undefined, batch: Candidate[]) =>
  keys ? batch.filter(({ key }) => keys.has(key)) : batch;

async function draftSnapshot(drafting: Unplanned, reconciling: Reconciling) {
  const { lease, history } = drafting;
  const { pipeline, snapshot, keys, addMissing, moved, keepFound } = reconciling;
  const target = { ...reconciling.target, whole: keepFound };
  const erased = await readErasedKeys(history.db, pipeline);
  const missing = await versionIdsAt(history, snapshot);
  const keeper = keepFound ? foundKeeper(lease, target, erased, { history, snapshot }) : undefined;
  const { retained, newest } = await readReach(history.db, pipeline.id, snapshot);
  const purged = !retained && snapshot <= newest;
  let rows = 0;
  async function* candidates(): AsyncGenerator<Candidate[]> {
    for await (const batch of target.exists
      ? seenKeys({ signal: lease.signal, history, target, snapshot, erased, missing, purged })
      : []) {
      rows += batch.length;
      await keeper?.add(batch.flatMap(({ seen }) => seen ?? []));
      yield among(keys, batch);
    }
    for await (const batch of addMissing ? [] : missingKeys(history, missing)) yield among(keys, batch);
  }
  await draftCandidates(
    { ...drafting, planKey: keyPlanner(history, target, reconciling.judge, { moved }) },
    candidates(),
  );
  if (erased.met.size > 0) await record(lease, await erasedInDestination(lease.db, pipeline.id, erased.met));
  await addMissing?.(missing);
  return { rows, found: (await keeper?.finish()) ?? [] };
}

async function draftFound(drafting: Unplanned, { pipeline, target, keys, judge, layout }: Reconciling) {
  const { lease, history, open } = drafting;
  const copy = await requireFound(history.db, pipeline.id, target);
  const erased = await readErasedKeys(history.db, pipeline);
  const planned = layout ?? open[0]?.layout ?? (await foundLayout(lease.signal, target, copy));
  async function* candidates(): AsyncGenerator<Candidate[]> {
    const newest = { history, snapshot: history.newest.number };
    for await (const batch of foundCandidates(
      lease,
      { ...target, whole: true },
      { copy, layout: planned, erased, wanted: newest },
    ))
      yield among(keys, batch);
  }
  await draftCandidates({ ...drafting, planKey: foundPlanner(planned, judge) }, candidates());
  return { rows: 0, found: [] };
}

/** Returns how many rows the destination has, and the ids of the copies that were kept. */
export async function draftAgainst(
  drafting: Unplanned,
  reconciling: Reconciling,
): Promise<{ rows: number; found: number[] }> {
  const { lease, history, draft, open } = drafting;
  const { pipeline, target, snapshot } = reconciling;
  if (mayLoseHeirs(target, reconciling.known) && !(await isAdopting(history.db, pipeline, target)))
    await target.destination.refuseLostHeirs?.(lease.signal);
  await target.destination.check(target.shape, lease.signal);
  const result = await (snapshot === 0 ? draftFound : draftSnapshot)(drafting, reconciling);
  // Neither the destination nor the snapshot has these keys any more.
  for await (const entries of unvisited(drafting, open)) await draft.write([], entries);
  // Keys that the snapshot has are checked as they are read. The others are too many to remember.
  const repeated = await repeatedDelete(history.db, draft, open);
  if (repeated !== undefined) throw duplicateInDestination(target, repeated);
  return result;
}
