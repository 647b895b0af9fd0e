import { erasureDigest, type Pipeline, readErasures, readPipeline } from "../../history/index.js";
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

async function checkErasures(db: Db, ledger: Ledger, { id, erasureSecret }: Pipeline): Promise<void> {
  const rows = await readErasures(db, id);
  if (rows.length < ledger.erasures.size) throw new Finding("The record of an erased key was removed");
  const keeps = (hmac: string) => ledger.erasures.get(erasureDigest(erasureSecret, Buffer.from(hmac, "hex")));
  if (rows.some(({ hmac, keep, state }) => keeps(hmac) !== keep || (state === "KEPT" && !keep))) {
    throw new Finding("The record of an erased key was altered or inserted, or its secret was altered");
  }
  for (const event of ledger.missingNotes) {
    if (ledger.erasedNotes.has(event)) continue;
    throw new Finding(`The note of event ${event} was blanked, and no erasure accounts for that`, { event });
  }
  const [back] = await db<{ position: number }[]>`
    select position from rowtrail.events where position = any(${[...ledger.erasedNotes]}::int8[]) and note is not null limit 1`;
  if (back) throw new Finding(`The note of event ${back.position} was erased, and is back`, { event: back.position });
}

function alteredSetting(ledger: Ledger, pipeline: Pipeline, prunedThrough: number): string | undefined {
  const { name = pipeline.name, retention } = ledger;
  if (name !== pipeline.name) return "name";
  if (ledger.paused !== pipeline.paused) return "pause";
  if (retention && (retention.snapshots !== pipeline.retention || retention.historyDays !== pipeline.historyDays)) {
    return "retention";
  }
  // Pruning may have gone further since the versions were read.
  const further = pipeline.prunedThrough > prunedThrough && ledger.prunedVersions.has(pipeline.prunedThrough);
  return pipeline.prunedThrough === prunedThrough || further ? undefined : "mark of what is pruned";
}

/** Checks what the pipeline's own row, and its erasures, say against the ledger. */
export function checkPipeline(ledger: Ledger, prunedThrough: number): Promise<void> {
  return ledger.atOneMoment(async (tx) => {
    const pipeline = await readPipeline(tx, ledger.pipelineId);
    await checkSealed(tx, ledger, pipeline);
    await checkErasures(tx, ledger, pipeline);
    const setting = alteredSetting(ledger, pipeline, prunedThrough);
    if (setting) throw new Finding(`The pipeline's ${setting} was altered, or the end of the log was removed`);
  });
}
