import { type Copy, keptKey, keptLine } from "../../delivery/index.js";
import { createLineDigest, versionDigest } from "../../history/index.js";
import { MAX_BATCH_BYTES } from "../../rows/index.js";
import type { Db } from "../../store/index.js";
import { Finding } from "./finding.js";
import type { Ledger } from "./ledger.js";

interface StoredRow {
  number: number;
  pipelineId: number;
  key: string | null;
  data: string | null;
  /** In hex, as is the digest. */
  salt: string | null;
  digest: string;
}

function readKept(db: Db, copyId: number, after: number): Promise<StoredRow[]> {
  return db<StoredRow[]>`
    select number, pipeline_id, key, data, encode(salt, 'hex') as salt, encode(digest, 'hex') as digest
    from (
      select *, sum(octet_length(data)) over (order by number rows between unbounded preceding and 1 preceding) as earlier
      from (select * from rowtrail.kept_rows where copy_id = ${copyId} and number > ${after} order by number limit 5000) r) r
    where coalesce(earlier, 0) < ${MAX_BATCH_BYTES} order by number`;
}

function isIntact({ key, data, salt, digest }: StoredRow, erased: boolean): boolean {
  if (erased) return key === null && data === null && salt === null;
  return salt !== null && data !== null && versionDigest(salt, data, keptKey(key)) === digest;
}

async function checkCopy(db: Db, ledger: Ledger, id: number, signal?: AbortSignal): Promise<void> {
  const [copy] = await db<Copy[]>`select * from rowtrail.copies where id = ${id}`;
  if (!copy) return;
  const lines = createLineDigest();
  for (
    let rows = await readKept(db, id, Number.MIN_SAFE_INTEGER);
    rows.length > 0;
    rows = await readKept(db, id, rows.at(-1)?.number ?? 0)
  ) {
    signal?.throwIfAborted();
    for (const row of rows) {
      if (row.pipelineId !== ledger.pipelineId || !isIntact(row, ledger.erasedKeptRows.has(`${id} ${row.number}`))) {
        throw new Finding(`Row ${row.number} of copy ${id} was altered`, {
          run: copy.runId,
          key: row.key ?? undefined,
        });
      }
      lines.add(keptLine(row));
    }
  }
  if (lines.finish().digest === copy.digest) return;
  throw new Finding(`A row of copy ${id} was altered, inserted or removed: its rows don't give its digest`, {
    run: copy.runId,
  });
}

export async function checkCopies(db: Db, ledger: Ledger, signal?: AbortSignal): Promise<void> {
  const copies = await db<
    { id: number }[]
  >`select id from rowtrail.copies where pipeline_id = ${ledger.pipelineId} order by id`;
  for (const { id } of copies) await ledger.patiently((db) => checkCopy(db, ledger, id, signal));
}
