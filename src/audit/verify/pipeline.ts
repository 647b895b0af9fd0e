import { type Pipeline, readPipeline } from "../../history/index.js";
import type { Db } from "../../store/index.js";
import { Finding } from "./finding.js";
import type { Ledger } from "./ledger.js";
import { checkNoStrays } from "./versions.js";

async function checkSealed(db: Db, ledger: Ledger, pipeline: Pipeline): Promise<void> {
  const { id, sealedSnapshot, sealedVersion } = pipeline;
  const [extra] = await db<{ number: number }[]>`
    select number from rowtrail.snapshots where pipeline_id = ${id} and number > ${ledger.sealedSnapshot}
    union all select number from rowtrail.snapshots where pipeline_id = ${id} and number < 1
    order by number limit 1`;
  if (extra) {
    const message = "No event sealed the snapshot: it was inserted, or the end of the log was removed";
    throw new Finding(message, { snapshot: extra.number });
  }
  const [newest] = await db<{ lastVersion: number; key: string[] | null; layoutFrom: number }[]>`
    select last_version, l.key, l.first_snapshot as layout_from from rowtrail.snapshots s left join lateral (
      select * from rowtrail.layouts where pipeline_id = ${id} order by first_snapshot desc limit 1) l on true
    where s.pipeline_id = ${id} and number = ${ledger.sealedSnapshot}`;
  if (sealedSnapshot !== ledger.sealedSnapshot || sealedVersion !== (newest?.lastVersion ?? 0)) {
    throw new Finding("The pipeline's count of sealed snapshots or row versions was altered");
  }
  if (newest && newest.layoutFrom > sealedSnapshot) {
    throw new Finding("Columns and hashing rules were inserted", { snapshot: newest.layoutFrom });
  }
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

export function checkProjections(ledger: Ledger): Promise<void> {
  return ledger.atOneMoment((tx) => {
    ledger.replay.requireWhole();
    return ledger.expected.requireMet(tx);
  });
}

/** Checks the notes, and that nothing lies beyond what is sealed. */
export function checkPipeline(ledger: Ledger, prunedThrough: number): Promise<void> {
  return ledger.atOneMoment(async (tx) => {
    const pipeline = await readPipeline(tx, ledger.pipelineId);
    await checkSealed(tx, ledger, pipeline);
    await checkNotes(tx, ledger);
    // Pruning may have gone further since the versions were read.
    const further = pipeline.prunedThrough > prunedThrough && ledger.prunedVersions.has(pipeline.prunedThrough);
    if (pipeline.prunedThrough !== prunedThrough && !further)
      throw new Finding("The mark of what is pruned was altered");
  });
}
