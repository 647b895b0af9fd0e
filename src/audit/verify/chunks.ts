import { createHash } from "node:crypto";
import { type Chunk, decodeManifest, manifestDigest, type Snapshot } from "../../history/index.js";
import { Finding } from "./finding.js";
import type { Ledger } from "./ledger.js";

const CHUNKS_AT_A_TIME = 200;

type Listed = Chunk & { versionIds: Buffer | null };

/** Checks a retained snapshot's chunks, unless it is purged meanwhile. */
export async function checkChunks(ledger: Ledger, snapshot: Snapshot): Promise<void> {
  const place = { snapshot: snapshot.number };
  const sha256 = createHash("sha256");
  let [count, rows] = [0, 0];
  for (let more = true; more; ) {
    const chunks = await ledger.atOneMoment(
      (tx) => tx<Listed[]>`
        select c.*, (select version_ids from rowtrail.manifests m where m.pipeline_id = c.pipeline_id and m.digest = c.digest)
        from rowtrail.chunks c
        where pipeline_id = ${ledger.pipelineId} and snapshot = ${snapshot.number}
          and number > ${count === 0 ? Number.MIN_SAFE_INTEGER : count}::int8
        order by number limit ${CHUNKS_AT_A_TIME}`,
    );
    if (ledger.purged.has(snapshot.number)) return;
    for (const { number, digest, versionIds, firstRow, rowCount } of chunks) {
      if (number < 1 || number > snapshot.chunkCount) throw new Finding(`Chunk ${number} was inserted`, place);
      if (number !== ++count) throw new Finding(`Chunk ${count} was removed`, place);
      if (!versionIds || !manifestDigest(versionIds).equals(digest)) {
        throw new Finding(`The list of rows in chunk ${number} was ${versionIds ? "altered" : "removed"}`, place);
      }
      if (firstRow !== rows + 1 || rowCount !== decodeManifest(versionIds).length) {
        throw new Finding(`Chunk ${number} was altered`, place);
      }
      rows += rowCount;
      sha256.update(digest);
    }
    more = chunks.length === CHUNKS_AT_A_TIME;
  }
  if (count < snapshot.chunkCount) throw new Finding(`Chunk ${count + 1} was removed`, place);
  if (rows !== snapshot.rowCount || !sha256.digest().equals(snapshot.chunksDigest)) {
    throw new Finding("A chunk was replaced or moved: the chunks don't give the snapshot's digest", place);
  }
}
