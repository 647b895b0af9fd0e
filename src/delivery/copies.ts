import { bySize, decodeRow, keysetBatches } from "../history/index.js";
import { type Json, parseJson, rowToJson } from "../rows/index.js";
import { type copies, type Db, json, type Lease, only, type Transaction } from "../store/index.js";

/** The destination was like this before the first delivery, or a delivery's foreign keys deleted or changed the rows. */
export type CopyCause = "FOUND" | "DELETED" | "CHANGED";

export type Copy = typeof copies.$inferSelect;

export interface KeptRow {
  number: number;
  key: string | null;
  data: string;
  bytes: number;
}

export interface CopyWriter {
  id: number;
  /** It returns once the rows are on disk. */
  add(rows: readonly Pick<KeptRow, "key" | "data">[]): Promise<void>;
}

export async function startCopy(lease: Lease, copy: Omit<Copy, "id" | "pipelineId" | "keptAt">): Promise<CopyWriter> {
  const { pipelineId } = lease;
  const { id } = only(
    await lease.write(
      (tx) => tx<{ id: number }[]>`
        insert into rowtrail.copies (pipeline_id, run_id, cause, place, destination, layout, delivery_id)
        values (${pipelineId}, ${copy.runId}, ${copy.cause}, ${copy.place}, ${copy.destination}, ${json(tx, copy.layout)},
          ${copy.deliveryId})
        returning id`,
    ),
  );
  let count = 0;
  async function add(rows: readonly Pick<KeptRow, "key" | "data">[]): Promise<void> {
    const before = count;
    count += rows.length;
    await lease.write(
      (tx) => tx`
        insert into rowtrail.kept_rows (copy_id, number, pipeline_id, key, data)
        select ${id}, ${before}::int8 + n, ${pipelineId}, key, data
        from unnest(${rows.map(({ key }) => key)}::text[], ${rows.map(({ data }) => data)}::text[]) with ordinality as r(key, data, n)`,
    );
  }
  return { id, add };
}

/** Gives the id of a draft with the same rows, for a destination that is now described in another way. */
export async function duplicateCopy(lease: Lease, copy: Copy, destination: string): Promise<number> {
  const { id } = await startCopy(lease, { ...copy, runId: null, destination });
  await lease.write(
    (tx) => tx`
      insert into rowtrail.kept_rows (copy_id, number, pipeline_id, key, data)
      select ${id}, number, pipeline_id, key, data from rowtrail.kept_rows where copy_id = ${copy.id}`,
  );
  return id;
}

/** Makes a draft the copy of its destination as it was found. One from an earlier look, with no delivery since, goes. */
export async function commitFound(tx: Transaction, run: { id: string; pipelineId: number }, id: number): Promise<void> {
  await tx`
    delete from rowtrail.copies where pipeline_id = ${run.pipelineId} and cause = 'FOUND' and id <> ${id}
      and destination = (select destination from rowtrail.copies where id = ${id})`;
  await tx`update rowtrail.copies set run_id = ${run.id} where id = ${id}`;
}

export async function foundCopy(db: Db, pipelineId: number, destination: string): Promise<Copy | undefined> {
  const [copy] = await db<Copy[]>`
    select * from rowtrail.copies
    where pipeline_id = ${pipelineId} and cause = 'FOUND' and destination = ${destination} and run_id is not null`;
  return copy;
}

export type CountedCopy = Copy & { rows: number };

const countedCopies = (db: Db, pipelineId: number) => db`
  select *, (select count(*) from rowtrail.kept_rows r where r.copy_id = c.id) as rows from rowtrail.copies c
  where pipeline_id = ${pipelineId} and run_id is not null`;

/** Newest first. */
export async function listCopies(
  db: Db,
  pipelineId: number,
  { before, limit }: { before?: number; limit: number },
): Promise<CountedCopy[]> {
  return db<CountedCopy[]>`
    ${countedCopies(db, pipelineId)} ${before === undefined ? db`` : db`and id < ${before}::int8`} order by id desc limit ${limit}`;
}

export async function findCopy(db: Db, pipelineId: number, id: number): Promise<CountedCopy | undefined> {
  return (await db<CountedCopy[]>`${countedCopies(db, pipelineId)} and id = ${id}::int8`)[0];
}

/** A row that is listed without its data, since a thousand of them may not fit in memory. */
export type ListedRow = Omit<KeptRow, "data">;

interface Range {
  after?: number;
  batchSize?: number;
}

export function listKeptRows(
  db: Db,
  copyId: number,
  { after = 0, batchSize }: Range = {},
): AsyncGenerator<ListedRow[]> {
  const read = (last: ListedRow | undefined, limit: number) => db<ListedRow[]>`
    select number, key, octet_length(data) as bytes from rowtrail.kept_rows
    where copy_id = ${copyId} and number > ${last?.number ?? after}::int8 order by number limit ${limit}`;
  return keysetBatches(read, batchSize);
}

export async function findKeptRows(
  db: Db,
  copy: Pick<Copy, "id" | "pipelineId">,
  keys: readonly string[],
): Promise<ListedRow[]> {
  return db<ListedRow[]>`
    select r.* from unnest(${keys}::text[]) as wanted(key), lateral (
      select number, key, octet_length(data) as bytes from rowtrail.kept_rows r
      where pipeline_id = ${copy.pipelineId} and r.key = wanted.key collate "C" and copy_id + 0 = ${copy.id} offset 0) r`;
}

export async function loadKeptRows(db: Db, copyId: number, rows: readonly ListedRow[]): Promise<KeptRow[]> {
  return db<KeptRow[]>`
    select number, key, data, octet_length(data) as bytes from rowtrail.kept_rows
    where copy_id = ${copyId} and number = any(${rows.map(({ number }) => number)}::int8[]) order by number`;
}

export async function* keptRows(db: Db, copyId: number, range?: Range): AsyncGenerator<KeptRow[]> {
  for await (const listed of listKeptRows(db, copyId, range)) {
    for (const batch of bySize(listed, ({ bytes }) => bytes)) yield await loadKeptRows(db, copyId, batch);
  }
}

export function keptRowJson({ layout }: Copy, data: string): Json {
  return layout ? rowToJson(layout.columns, decodeRow(layout, data).cells) : parseJson(data);
}

/** A table as it was found is kept whatever the retention. What a cascade took is history like any other. */
export async function pruneCopies(db: Db, pipelineId: number, cutoff: Date): Promise<void> {
  await db`delete from rowtrail.copies where pipeline_id = ${pipelineId} and cause <> 'FOUND' and kept_at < ${cutoff}`;
}
