import { type History, loadData, type Mentions, slotsOf, type Version, versionColumns } from "../../history/index.js";
import { MAX_BATCH_BYTES } from "../../rows/index.js";
import { anyPipeline, bySize, type Db, keysetBatches } from "../../store/index.js";

const KEYS_AT_A_TIME = 1_000;

async function* storedRows(history: History, keys: readonly string[]): AsyncGenerator<string | null> {
  const { db, pipelineId } = history;
  const read = (last: Version | undefined, limit: number) => db<Version[]>`
    select ${versionColumns(db)} from rowtrail.row_versions v
    where pipeline_id = ${anyPipeline(db, pipelineId)} and key = any(${keys}::text[])
      ${last ? db`and key >= ${last.key} and (key > ${last.key} or snapshot < ${last.snapshot})` : db``}
    order by key, snapshot desc limit ${limit}`;
  for await (const versions of keysetBatches(read)) {
    for (const group of bySize(versions, ({ bytes }) => bytes)) yield* group.map(await loadData(history, group));
  }
}

/** What the destination was seen to have. */
async function* seenRows({ db, pipelineId }: History, keys: readonly string[]): AsyncGenerator<string> {
  const seen = () => db`pipeline_id = ${pipelineId} and key = any(${keys}::text[]) and before_data is not null`;
  const entries = await db<{ id: number; bytes: number }[]>`
    select id, bytes + ${MAX_BATCH_BYTES / 4_096}::int as bytes from rowtrail.plan_entries where ${seen()}`;
  for (const group of bySize(entries, ({ bytes }) => bytes)) {
    const rows = await db<{ beforeData: string }[]>`
      select before_data from rowtrail.plan_entries where ${seen()} and id = any(${group.map(({ id }) => id)}::int8[])`;
    yield* rows.map(({ beforeData }) => beforeData);
  }
}

/** Tells `mentions` every value that the store has for some keys. */
export async function addValuesOf(mentions: Mentions, history: History, all: readonly string[]): Promise<void> {
  for (let at = 0; at < all.length; at += KEYS_AT_A_TIME) {
    const keys = all.slice(at, at + KEYS_AT_A_TIME);
    for (const rows of [storedRows(history, keys), seenRows(history, keys)]) {
      for await (const data of rows) if (data !== null) mentions.addRow(slotsOf(data));
    }
    const copies = history.db<{ data: string }[]>`
      select data from rowtrail.kept_rows where pipeline_id = ${history.pipelineId} and key = any(${keys}::text[])`;
    // A cascade's copy is a JSON object, whose values are found as those of a JSON cell are.
    for (const { data } of await copies) mentions.addRow(data.startsWith("[") ? slotsOf(data) : [data]);
  }
}

/** The positions of the events whose error text, comment or reason mentions the row. */
export async function notesMentioning(db: Db, pipelineId: number, mentions: Mentions): Promise<number[]> {
  type Note = { position: number; note: string };
  const read = (last: Note | undefined, limit: number) => db<Note[]>`
    select position, note from rowtrail.events
    where pipeline_id = ${pipelineId} and position > ${last?.position ?? 0} and note is not null
    order by position limit ${limit}`;
  const positions: number[] = [];
  for await (const notes of keysetBatches(read, 500, 500)) {
    for (const { position, note } of notes) if (mentions.foundIn(note)) positions.push(position);
  }
  return positions;
}
