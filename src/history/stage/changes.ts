// Stages a snapshot from the rows that may have changed. They go through the same diff as those of a full read. The method
// also tells which versions have lost their rows: those that no candidate continues are deleted, and a candidate that
// continues any other has a key that is repeated.

import { codeOf, IdSet, RowtrailError } from "../../base/index.js";
import type { Census, Changes } from "../../connectors/index.js";
import type { Shaped } from "../read/source.js";
import { readSnapshot } from "../snapshots.js";
import { createArrivals, findVacated, moveEntries } from "./census.js";
import type { SavedCursor } from "./cursors.js";
import { Doubt, REPEATED } from "./doubt.js";
import type { NewVersions } from "./packed-versions.js";
import { prepareSlices } from "./prepare.js";
import { slicesOf } from "./slices.js";
import { numberRows, type Staging, UNIQUE_VIOLATION } from "./staging.js";
import { byKeys } from "./touched-keys.js";
import { writeVersions } from "./write.js";
import type { ZoneWriter } from "./zones.js";

/** What the candidates came to. The deletes are left in `unseen`. */
export interface Absorbed {
  /** How many rows the source gave. */
  rows: number;
  added: number;
  replaced: IdSet;
  replacedCount: number;
  /** The last few versions, which can go with the chunks. */
  unwritten: NewVersions[];
  /** For a census: gives the writer the zones that have changed. */
  moveEntries?(writer: ZoneWriter): Promise<void>;
}

interface How {
  saved: SavedCursor;
  /** Without it the versions are only counted. */
  write: boolean;
  onRows(rows: number): void;
}

/** Few enough to be parsed in place: looking them up takes longer, and starting a thread longer still. */
const SLICE_ROWS = 500;
const WORTH_A_COMMIT = 256 * 1024;

async function diffCandidates(staging: Staging, { read, origins, rows }: Shaped, how: How) {
  const arrivals = createArrivals();
  const [continued, replaced] = [new IdSet(), new IdSet()];
  let [added, replacedCount] = [0, 0];
  let unwritten: NewVersions[] = [];
  for await (const { prepared } of prepareSlices(staging, slicesOf(read, SLICE_ROWS, how.onRows))) {
    staging.lease.signal.throwIfAborted();
    const numbered = prepared.map((slice) => {
      for (const { previousId, kind } of slice.relations) {
        if (previousId === null) added++;
        else if (continued.has(previousId)) throw new Doubt(REPEATED);
        else {
          continued.add(previousId);
          staging.unseen.add(previousId);
          if (kind) replaced.add(previousId);
          if (kind) replacedCount++;
        }
      }
      const versions = numberRows(staging, slice) ?? [];
      origins?.stored(slice.ids, arrivals.place);
      return { packed: slice.encoded.packed, versions };
    });
    if (how.write) unwritten.push(...numbered.filter(({ versions }) => versions.length > 0));
    if (unwritten.reduce((sum, { packed }) => sum + packed.bytes.length, 0) < WORTH_A_COMMIT) continue;
    await writeVersions(staging.lease, staging.snapshot, ...unwritten);
    unwritten = [];
  }
  origins?.finish(arrivals.place);
  return { absorbed: { rows: rows(), added, replaced, replacedCount, unwritten }, continued, arrivals: arrivals.zones };
}

/** What is left of the versions that have lost their rows, without those that candidates continue. */
function deletedOf(vacated: IdSet, continued: IdSet): IdSet {
  for (const ids of continued.batches(5_000)) for (const id of ids) if (!vacated.delete(id)) throw new Doubt(REPEATED);
  return vacated;
}

/** An erased row has no version to tell whether it was updated or deleted, unless all of them were seen again. */
function carryErased({ erased }: Staging, { terms }: SavedCursor, touched: boolean): void {
  if (touched && !terms.met.every((hmac) => erased.met.has(hmac))) throw new Doubt("an erased row may have changed");
  for (const hmac of terms.met) erased.met.add(hmac);
}

async function byCensus(
  staging: Staging,
  candidates: Changes["candidates"],
  census: Census,
  how: How,
): Promise<Absorbed> {
  const { history } = staging;
  const { terms, zones: known } = how.saved;
  if (terms.zones === null) throw new Doubt("the last read didn't note where the rows are");
  let finding: ReturnType<typeof findVacated> | undefined;
  const find = () => (finding ??= findVacated(history, census, known));
  async function* batches() {
    yield* candidates();
    // The source is free for this while the store is asked about the last candidates.
    find().catch(() => {});
  }
  const { absorbed, continued, arrivals } = await diffCandidates(
    staging,
    await staging.shape({ batches: batches() }),
    how,
  );
  const { vacated, versions, unversioned } = await find();
  staging.unseen = deletedOf(versions, continued);
  carryErased(staging, how.saved, unversioned);
  return { ...absorbed, moveEntries: (writer) => moveEntries(history, writer, { known, vacated, arrivals }) };
}

async function absorb(staging: Staging, { candidates, absent }: Changes, how: How): Promise<Absorbed> {
  const { history, erased } = staging;
  if (absent.kind === "census") return byCensus(staging, candidates, absent, how);
  if (absent.kind === "count" && (staging.transformed || erased.hmacs.size > 0))
    throw new Doubt("a count of rows proves nothing where transformers or erasures may leave some out");
  const touched = await byKeys(staging, candidates(), absent.columns);
  const { absorbed, continued } = await diffCandidates(staging, touched.candidates, how);
  if (absent.kind === "keys") for await (const keys of absent.keys()) await touched.vacate(keys);
  else {
    const { rowCount } = await readSnapshot(history.db, history.pipelineId, history.newest.number);
    if ((await absent.count()) !== rowCount + absorbed.added) throw new Doubt("rows were deleted");
  }
  for (const ids of continued.batches(5_000)) for (const id of ids) touched.versions.delete(id);
  staging.unseen = touched.versions;
  carryErased(staging, how.saved, touched.metErased());
  return absorbed;
}

/** Throws a `Doubt` if the changes won't do. A faulty row is one too, since only a full read can say which row it is. */
export async function absorbChanges(staging: Staging, changes: Changes, how: How): Promise<Absorbed> {
  try {
    const absorbed = await absorb(staging, changes, how);
    if (staging.facts().mayMiss) throw new Doubt("a row that moved during the read may have been missed");
    return absorbed;
  } catch (error) {
    if (codeOf(error) === UNIQUE_VIOLATION) throw new Doubt(REPEATED);
    if (!(error instanceof RowtrailError) || error.transient || staging.lease.signal.aborted) throw error;
    throw new Doubt(`reading the changes failed (${error.code})`);
  }
}
