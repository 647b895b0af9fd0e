import type { SourceState } from "../../history/index.js";
import type { Db } from "../../store/index.js";
import { Finding } from "./finding.js";
import type { Ledger } from "./ledger.js";
import { checkNoStrays } from "./versions.js";

async function checkSealed(db: Db, ledger: Ledger, pipeline: SourceState): Promise<void> {
  const [id, { sealedSnapshot, sealedVersion }] = [ledger.pipelineId, pipeline];
  const [extra] = await db<{ number: number }[]>`
    select number from rowtrail.snapshots where pipeline_id = ${id} and number > ${ledger.sealedSnapshot}
    union all select number from rowtrail.snapshots where pipeline_id = ${id} and number < 1
    order by number limit 1`;
  if (extra) {
    const message = "No event sealed the snapshot: it was inserted, or the end of the log was removed";
    throw new Finding(message, { snapshot: extra.number });
  }
  const [newest] = await db<{ lastVersion: number; key: string[] | null }[]>`
    select last_version, l.key from rowtrail.snapshots s left join lateral (
      select * from rowtrail.layouts where pipeline_id = ${id} order by first_snapshot desc limit 1) l on true
    where s.pipeline_id = ${id} and number = ${ledger.sealedSnapshot}`;
  if (sealedSnapshot !== ledger.sealedSnapshot || sealedVersion !== (newest?.lastVersion ?? 0)) {
    throw new Finding("The pipeline's count of sealed snapshots or row versions was altered");
  }
  const [layout] = await db<{ snapshot: number }[]>`
    select first_snapshot as snapshot from rowtrail.layouts
    where pipeline_id = ${id} and first_snapshot not between 1 and ${sealedSnapshot} limit 1`;
  if (layout) throw new Finding("Columns and hashing rules were inserted", layout);
  if (JSON.stringify(pipeline.keyColumns) !== JSON.stringify(newest?.key ?? null)) {
    throw new Finding("The pipeline's key was altered");
  }
  await checkNoStrays(db, id, { number: sealedSnapshot, lastVersion: sealedVersion });
}

async function checkNotes(db: Db, ledger: Ledger): Promise<void> {
  for (const event of ledger.missingNotes) {
    if (ledger.erasedNotes.has(event)) continue;
    throw new Finding(`The note of event ${event} was blanked, and no erasure accounts for that`, { event });
  }
  const [back] = await db<{ position: number }[]>`
    select position from rowtrail.events where position = any(${[...ledger.erasedNotes]}::int8[]) and note is not null limit 1`;
  if (back) throw new Finding(`The note of event ${back.position} was erased, and is back`, { event: back.position });
}

/** A change finds its decision by the decision's id alone. */
export async function checkDecisionIds(db: Db, pipelineId: number): Promise<void> {
  const [again] = await db<{ event: number; run: string }[]>`
    select position as event, run_id as run from rowtrail.events e
    where pipeline_id = ${pipelineId} and type = 'GateDecided'
      and 1 < (select count(*) from rowtrail.events other where other.subject = e.subject and other.type = e.type)
    order by position desc limit 1`;
  if (again) throw new Finding(`Event ${again.event} (GateDecided) has the id of an earlier decision`, again);
}

export function checkProjections(ledger: Ledger): Promise<void> {
  return ledger.atOneMoment((tx) => {
    ledger.replay.requireWhole();
    return ledger.expected.requireMet(tx);
  });
}

/** Checks the notes, and that nothing lies beyond what is sealed. */
export function checkPipeline(ledger: Ledger, prunedThrough: number): Promise<void> {
  return ledger.atOneMoment(async (tx) => {
    const [pipeline] = await tx<SourceState[]>`select * from rowtrail.sources where pipeline_id = ${ledger.pipelineId}`;
    if (!pipeline) throw new Finding("What is known of the pipeline's source was removed");
    await checkSealed(tx, ledger, pipeline);
    await checkNotes(tx, ledger);
    // Pruning may have gone further since the versions were read.
    const further = pipeline.prunedThrough > prunedThrough && ledger.prunedVersions.has(pipeline.prunedThrough);
    if (pipeline.prunedThrough !== prunedThrough && !further)
      throw new Finding("The mark of what is pruned was altered");
  });
}
