// Finds versions by their values. Postgres looks at the stored text, so that only likely rows are sent and parsed.

import type { ColumnType } from "../rows/index.js";
import { anyPipeline, bySize, type Db, json, keysetBatches } from "../store/index.js";
import { type History, layoutAt, placesBytes } from "./history.js";
import { decodeRow, type Layout, type StoredColumn } from "./layouts.js";
import { readSnapshot } from "./snapshots.js";
import { type KeyedRow, loadData, type Version, versionColumns } from "./versions.js";

/** Rows that have one of `values` in some columns. Each value has a cell in its exact form for each column. */
export interface WantedValues {
  /** Undefined if the layout lacks one of them. */
  columnsIn(layout: Layout): StoredColumn[] | undefined;
  values: readonly (readonly string[])[];
  /** The values are in lower case and without spaces at their ends, and match any such spelling. */
  folds: boolean;
}

/** Keeps each statement short. */
const IDS_AT_A_TIME = 200_000;
const KEYS_AT_A_TIME = 1_000;
/** Looking for this many texts in a row is still quicker than parsing it. */
const FEW_VALUES = 12;
/** A value has spellings that have little in common. */
const RESPELT: ColumnType[] = ["float", "timestamptz", "json"];
/** Its spellings differ only in zeros at the end. */
const PADDED: ColumnType[] = ["decimal", "time", "timestamp"];
const PADDING = " 0.-";

function loosely(text: string): string {
  let end = text.length;
  while (end > 0 && PADDING.includes(text.charAt(end - 1))) end--;
  return text.slice(0, end).replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** A condition on `v` that holds at least for the rows that have one of these values in the column. */
function mayHave(db: Db, { slot, type }: StoredColumn, values: string[], folding: boolean) {
  if (RESPELT.includes(type)) return db`true`;
  const folds = folding && type !== "integer";
  const exact = !folds && !PADDED.includes(type);
  if (exact && values.length <= FEW_VALUES) {
    const patterns = values.map((value) => `%${JSON.stringify(value).replace(/[\\%_]/g, "\\$&")}%`);
    return db`v.data like any(${patterns}::text[])`;
  }
  // Postgres can't hold some characters that are stored as \u escapes, so rows with those pass unseen.
  const held = values.filter((value) => !JSON.stringify(value).includes("\\u"));
  const set = json(db, Object.fromEntries(held.map((value) => [exact ? value : loosely(value), 1])));
  const cell = () => db`(v.data::json ->> ${slot}::int) collate "C"`;
  return db`case when strpos(v.data, ${"\\u"}) > 0 then true
    else (select ${set}::jsonb) ? ${exact ? cell() : db`rtrim(lower(${cell()}), ${PADDING})`} ${folds ? db`or ${cell()} ~ '[^ -~]'` : db``} end`;
}

function mayMatch(db: Db, layout: Layout, wanted: readonly WantedValues[]) {
  const alternatives = wanted.flatMap(({ columnsIn, values, folds }) => {
    const tests = columnsIn(layout)?.map((column, at) =>
      mayHave(db, column, [...new Set(values.map((value) => value[at] ?? ""))], folds),
    );
    return tests && values.length > 0 ? [tests.reduce((all, test) => db`${all} and ${test}`)] : [];
  });
  return alternatives.length > 0 ? alternatives.reduce((any, each) => db`${any} or ${each}`) : undefined;
}

async function* rowsOf(history: History, batches: AsyncIterable<Version[]>): AsyncGenerator<KeyedRow[]> {
  const places = placesBytes(history);
  for await (const batch of batches) {
    for (const versions of bySize(batch, ({ bytes }) => bytes + places)) {
      const dataOf = await loadData(history, versions);
      yield versions.flatMap((version) => {
        const [{ key, snapshot }, data] = [version, dataOf(version)];
        return key === null || data === null ? [] : [{ key, row: decodeRow(layoutAt(history, snapshot), data) }];
      });
    }
  }
}

/** Every sealed version that has any of the wanted values, among some that don't. */
export async function* versionRowsLike(history: History, wanted: readonly WantedValues[]): AsyncGenerator<KeyedRow[]> {
  const { db, pipelineId, layouts, newest } = history;
  const startOf = async (layout: Layout | undefined) =>
    layout && layout.firstSnapshot <= newest.number
      ? (await readSnapshot(db, pipelineId, layout.firstSnapshot)).afterVersion
      : newest.lastVersion;
  for (const [at, layout] of layouts.entries()) {
    if (!mayMatch(db, layout, wanted)) continue;
    const end = await startOf(layouts[at + 1]);
    for (let start = await startOf(layout); start < end; start += IDS_AT_A_TIME) {
      const read = (last: Version | undefined, limit: number) => db<Version[]>`
        select ${versionColumns(db)} from rowtrail.row_versions v
        where pipeline_id = ${pipelineId} and id > ${last?.id ?? start} and id <= ${Math.min(start + IDS_AT_A_TIME, end)}
          and (${mayMatch(db, layout, wanted) ?? false})
        order by id limit ${limit}`;
      yield* rowsOf(history, keysetBatches(read));
      // The reader gets a turn to stop, also where nothing is found.
      yield [];
    }
  }
}

/** Every sealed version of these keys. */
export async function* versionRowsOf(history: History, keys: readonly string[]): AsyncGenerator<KeyedRow[]> {
  const { db, pipelineId, newest } = history;
  for (let at = 0; at < keys.length; at += KEYS_AT_A_TIME) {
    const read = (last: Version | undefined, limit: number) => db<Version[]>`
      select v.* from unnest(${keys.slice(at, at + KEYS_AT_A_TIME)}::text[]) as wanted(key), lateral (
        select ${versionColumns(db)} from rowtrail.row_versions v
        where pipeline_id = ${anyPipeline(db, pipelineId)} and v.key = wanted.key collate "C" and snapshot <= ${newest.number} order by snapshot) v
      where v.id > ${last?.id ?? 0} order by v.id limit ${limit}`;
    yield* rowsOf(history, keysetBatches(read));
  }
}
