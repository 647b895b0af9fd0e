// Stages a snapshot from the rows that may have changed. They go through the same diff as those of a full read, and
// `unseen` holds only the versions that they may replace: as there, one that is met twice or not at all is a repeated
// key or a delete.

import { codeOf, IdSet, RowtrailError } from "../../base/index.js";
import type { Changes } from "../../connectors/index.js";
import type { Shaped } from "../read/source.js";
import { readSnapshot } from "../snapshots.js";
import { createArrivals, findVacated, moveEntries } from "./census.js";
import type { SavedCursor } from "./cursors.js";
import { Doubt } from "./doubt.js";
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
  /** For a census: gives the writer the zones that have changed. */
  moveEntries?(writer: ZoneWriter): Promise<void>;
}

interface How {
  saved: SavedCursor;
  chunkSize: number;
  /** Without it the versions are only counted. */
  write: boolean;
  onRows(rows: number): void;
}

const REPEATED = "a key seems to be repeated";

async function diffCandidates(staging: Staging, { read, origins, rows }: Shaped, how: How) {
  const arrivals = createArrivals();
  const replaced = new IdSet();
  let [added, replacedCount] = [0, 0];
  for await (const { prepared } of prepareSlices(staging, slicesOf(read, how.chunkSize, how.onRows))) {
    staging.lease.signal.throwIfAborted();
    for (const slice of prepared) {
      const versions = numberRows(staging, slice);
      if (!versions) throw new Doubt(REPEATED);
      origins?.stored(slice.ids, arrivals.place);
      for (const { previousId } of versions) {
        if (previousId === null) added++;
        else {
          replaced.add(previousId);
          replacedCount++;
        }
      }
      if (how.write && versions.length > 0)
        await writeVersions(staging.lease, staging.snapshot, { packed: slice.encoded.packed, versions });
    }
  }
  origins?.finish(arrivals.place);
  return { absorbed: { rows: rows(), added, replaced, replacedCount }, arrivals: arrivals.zones };
}

/** An erased row has no version to tell whether it was updated or deleted, unless all of them were seen again. */
function carryErased({ erased }: Staging, { terms }: SavedCursor, touched: boolean): void {
  if (touched && !terms.met.every((hmac) => erased.met.has(hmac))) throw new Doubt("an erased row may have changed");
  for (const hmac of terms.met) erased.met.add(hmac);
}

async function absorb(staging: Staging, { candidates, absent }: Changes, how: How): Promise<Absorbed> {
  const { history, unseen, erased } = staging;
  const { saved } = how;
  if (absent.kind === "census") {
    if (saved.terms.zones === null) throw new Doubt("the last read didn't note where the rows are");
    const { vacated, unversioned } = await findVacated(history, absent, saved.zones, unseen);
    const { absorbed, arrivals } = await diffCandidates(staging, await staging.shape({ batches: candidates() }), how);
    carryErased(staging, saved, unversioned);
    return {
      ...absorbed,
      moveEntries: (writer) => moveEntries(history, writer, { known: saved.zones, vacated, arrivals }),
    };
  }
  if (absent.kind === "count" && (staging.transformed || erased.hmacs.size > 0))
    throw new Doubt("a count of rows proves nothing where transformers or erasures may leave some out");
  const touched = await byKeys(staging, candidates(), absent.columns);
  const { absorbed } = await diffCandidates(staging, touched.candidates, how);
  if (absent.kind === "keys") for await (const keys of absent.keys()) await touched.vacate(keys);
  else {
    const { rowCount } = await readSnapshot(history.db, history.pipelineId, history.newest.number);
    if ((await absent.count()) !== rowCount + absorbed.added) throw new Doubt("rows were deleted");
  }
  carryErased(staging, saved, touched.metErased());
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
