import { type Layout, type Snapshot, snapshotDigest } from "../../history/index.js";
import type { Db } from "../../store/index.js";
import type { EventData } from "../events.js";
import { checkChunks } from "./chunks.js";
import { Finding } from "./finding.js";
import type { Ledger } from "./ledger.js";
import { VersionWalk } from "./versions.js";

const SNAPSHOTS_AT_A_TIME = 500;

type Listed = Snapshot & { sealed: EventData["SnapshotSealed"] | null; hasChunks: boolean };

/** The snapshots after `previous`, each checked against its events and the one before it. */
async function nextSnapshots(db: Db, ledger: Ledger, previous: Snapshot | undefined, through: number) {
  const { pipelineId } = ledger;
  const after = previous?.number ?? 0;
  const last = Math.min(after + SNAPSHOTS_AT_A_TIME, through);
  const snapshots = await db<Listed[]>`
    select s.*,
      (select case when e.pipeline_id = s.pipeline_id then data end from rowtrail.events e
        where e.run_id = s.run_id and type = 'SnapshotSealed' limit 1) as sealed,
      exists (select from rowtrail.chunks c where c.pipeline_id = s.pipeline_id and c.snapshot = s.number) as has_chunks
    from rowtrail.snapshots s where pipeline_id = ${pipelineId} and number > ${after} and number <= ${last} order by number`;
  const layouts = await db<Layout[]>`
    select * from rowtrail.layouts where pipeline_id = ${pipelineId} and first_snapshot <= ${last}
      and first_snapshot >= (
        select coalesce(max(first_snapshot), 0) from rowtrail.layouts
        where pipeline_id = ${pipelineId} and first_snapshot <= ${after + 1})
    order by first_snapshot`;
  for (let number = after + 1; number <= last; number++) {
    const snapshot = snapshots[number - after - 1];
    if (snapshot?.number !== number) throw new Finding("The snapshot was removed", { snapshot: number });
    const layout = layouts.findLast(({ firstSnapshot }) => firstSnapshot <= number);
    const fault = faultOf(ledger, snapshot, snapshots[number - after - 2] ?? previous, layout);
    if (fault) throw new Finding(fault, { snapshot: number });
  }
  return snapshots;
}

function faultOf(ledger: Ledger, snapshot: Listed, previous: Snapshot | undefined, layout: Layout | undefined) {
  const { number, digest, sealed } = snapshot;
  if (!layout) return "The snapshot's columns and hashing rules were removed";
  if (sealed?.number !== number || sealed.digest !== digest.toString("hex")) {
    return "The snapshot was altered: the log sealed it with another digest, or in another run";
  }
  const wellFormed = Boolean(snapshot.stats) && !Number.isNaN(snapshot.createdAt.getTime());
  if (!wellFormed || !snapshotDigest(previous?.digest, snapshot, layout).equals(digest)) {
    return "The snapshot's time, counts, columns or hashing rules were altered: they don't give its digest";
  }
  if (ledger.purged.has(number) && snapshot.hasChunks) return "The snapshot was purged, and is back";
  return undefined;
}

/** Checks every snapshot that the ledger knows now, purged or not, with its versions and chunks. */
export async function checkSnapshots(db: Db, ledger: Ledger, signal?: AbortSignal) {
  const through = ledger.sealedSnapshot;
  const walk = new VersionWalk(db, ledger);
  let previous: Snapshot | undefined;
  while ((previous?.number ?? 0) < through) {
    const snapshots = await ledger.atOneMoment((tx) => nextSnapshots(tx, ledger, previous, through));
    previous = snapshots.at(-1);
    for (const snapshot of snapshots) {
      signal?.throwIfAborted();
      await walk.check(snapshot, previous?.lastVersion ?? 0);
      if (!ledger.purged.has(snapshot.number)) await checkChunks(ledger, snapshot);
    }
  }
  const { blanked, prunedThrough } = walk;
  return { snapshots: through, versions: previous?.lastVersion ?? 0, blanked, prunedThrough };
}
