import { decodeRow } from "../../history/index.js";
import { type Json, parseJson, rowToJson } from "../../rows/index.js";
import { bySize, type Db, keysetBatches, unmerged } from "../../store/index.js";
import type { copies } from "../tables.js";

export type Copy = typeof copies.$inferSelect;

export interface KeptRow {
  number: number;
  key: string | null;
  data: string;
  bytes: number;
}

export async function foundCopy(db: Db, pipelineId: number, destination: string): Promise<Copy | undefined> {
  const [copy] = await db<Copy[]>`
    select * from rowtrail.copies
    where pipeline_id = ${pipelineId} and cause = 'FOUND' and destination = ${destination}`;
  return copy;
}

export type CountedCopy = Copy & { rows: number };

const countedCopies = (db: Db, pipelineId: number) => db`
  select *, (select count(*) from rowtrail.kept_rows r where r.copy_id = c.id and data is not null) as rows from rowtrail.copies c
  where pipeline_id = ${pipelineId}`;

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
    where copy_id = ${copyId} and data is not null and number > ${last?.number ?? after}::int8 order by number limit ${limit}`;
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
      where pipeline_id = ${copy.pipelineId} and r.key = wanted.key collate "C" and copy_id = ${copy.id} ${unmerged(db, "keptRowsByKey")}) r`;
}

export async function loadKeptRows(db: Db, copyId: number, rows: readonly ListedRow[]): Promise<KeptRow[]> {
  return db<KeptRow[]>`
    select number, key, data, octet_length(data) as bytes from rowtrail.kept_rows
    where copy_id = ${copyId} and data is not null and number = any(${rows.map(({ number }) => number)}::int8[]) order by number`;
}

export async function* keptRows(db: Db, copyId: number, range?: Range): AsyncGenerator<KeptRow[]> {
  for await (const listed of listKeptRows(db, copyId, range)) {
    for (const batch of bySize(listed, ({ bytes }) => bytes)) yield await loadKeptRows(db, copyId, batch);
  }
}

export function keptRowJson({ layout }: Copy, data: string): Json {
  return layout ? rowToJson(layout.columns, decodeRow(layout, data).cells) : parseJson(data);
}
