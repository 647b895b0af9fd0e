// A destination may give a value back in a spelling of its own. Where that is all that differs, the plan sees ours.
import type { PipelineConfig } from "../../config/types.js";
import { parsedBatches } from "../../connectors/batches.js";
import { named } from "../../connectors/database/columns.js";
import type { Respell, TableRead } from "../../connectors/types.js";
import type { History } from "../../log/history.js";
import { rowsByKey, rowsInOrder, type SnapshotRow } from "../../log/snapshot-rows.js";
import { readSnapshot } from "../../log/snapshots.js";
import { exactForm } from "../../rows/canonical.js";
import type { Cell, Column, Row } from "../../rows/columns.js";
import { RowtrailError } from "../../rows/errors.js";
import { convertCell, typedRowConverter } from "../../rows/values.js";
import type { Target } from "../target.js";
import { createWriter } from "../writer.js";

/** The snapshot that the destination is compared with. */
export interface Wanted {
  history: History;
  snapshot: number;
}

/** A written column and the destination's, with their positions. */
interface Pair {
  ours: Column;
  from: number;
  theirs: Column;
  at: number;
  isKey: boolean;
  respell: Respell | undefined;
}

function pairsOf(read: TableRead, { writer, layout }: Target): Pair[] {
  const key = layout.key.map(writer.writtenName);
  return writer.columns.flatMap((ours, from) => {
    const theirs = named(read.columns, ours.name);
    if (!theirs) return [];
    const at = read.columns.indexOf(theirs);
    return { ours, from, theirs, at, isKey: key.includes(ours.name), respell: read.respeller?.(ours) };
  });
}

const inTheirType = ({ ours, theirs }: Pair, cell: Cell = null) => convertCell(cell, ours.type, theirs);

/** A row that can't be transformed is left for the plan, which says why. */
function orNone<T>(make: () => T[]): T[] {
  try {
    return make();
  } catch (error) {
    if (error instanceof RowtrailError) return [];
    throw error;
  }
}

/** What is written for snapshot rows. Each pass needs its own. */
async function writing(config: PipelineConfig, { destination, layout }: Target) {
  const [{ written }, convert] = [await createWriter(config, destination, layout), typedRowConverter(layout.columns)];
  return (row: SnapshotRow) => orNone(() => written(convert({ columns: row.layout.columns, cells: row.cells })));
}

/** What a read gives for each cell that these written rows have in a column. */
async function spellingsOf({ from, respell }: Pair, written: Row[]): Promise<Map<Cell | undefined, Cell>> {
  const cells = [...new Set(written.flatMap((row) => row[from] ?? []))];
  const spellings = cells.length > 0 ? await respell?.(cells) : undefined;
  return new Map(spellings?.map((spelling, at) => [cells[at], spelling]));
}

/** A respelled key can't be looked up, so all of the snapshot's are asked about first. Gives a row its key back. */
async function keyRestorer(keys: Pair[], { history, snapshot }: Wanted, written: (row: SnapshotRow) => Row[]) {
  const address = (cells: Row) => JSON.stringify(keys.map(({ theirs }, at) => exactForm(theirs.type, cells[at] ?? "")));
  const ours = new Map<string, Row>();
  for await (const batch of rowsInOrder(history, await readSnapshot(history.db, history.pipelineId, snapshot))) {
    const rows = batch.flatMap(written);
    const spellings = await Promise.all(keys.map((pair) => spellingsOf(pair, rows)));
    for (const row of rows) {
      const given = keys.map((pair) => inTheirType(pair, row[pair.from]));
      const back = address(keys.map(({ from }, at) => spellings[at]?.get(row[from]) ?? given[at] ?? null));
      if (back !== address(given)) ours.set(back, given);
    }
  }
  return (row: Row) => {
    const given = ours.get(address(keys.map(({ at }) => row[at] ?? null)));
    for (const [index, { at }] of given ? keys.entries() : []) row[at] = given?.[index] ?? null;
  };
}

/** A read's rows, with each value that is just its spelling of the wanted one as that was written. */
export async function* asWritten(
  read: TableRead,
  { config, target, wanted }: { config: PipelineConfig; target: Target; wanted: Wanted | undefined },
  keysOf: (row: Row) => string[],
): AsyncGenerator<Row[]> {
  const pairs = pairsOf(read, target);
  if (!wanted || wanted.snapshot === 0 || !pairs.some(({ respell }) => respell)) return yield* parsedBatches(read);
  const keys = pairs.filter(({ isKey }) => isKey);
  const values = pairs.filter(({ isKey, respell }) => respell && !isKey);
  const restoreKey =
    keys.some(({ respell }) => respell) && (await keyRestorer(keys, wanted, await writing(config, target)));
  const written = await writing(config, target);
  for await (const batch of parsedBatches(read)) {
    if (restoreKey) batch.forEach(restoreKey);
    const byKey = new Map(batch.flatMap((row) => orNone(() => keysOf(row)).map((key) => [key, row] as const)));
    for await (const rows of values.length > 0 ? rowsByKey(wanted.history, wanted.snapshot, [...byKey.keys()]) : []) {
      const matches = rows.flatMap((row) => written(row).map((given) => ({ given, held: byKey.get(row.key) ?? [] })));
      for (const pair of values) {
        const { from, at } = pair;
        const differing = matches.filter(
          ({ given, held }) => held[at] !== null && held[at] !== inTheirType(pair, given[from]),
        );
        const spellings = await spellingsOf(
          pair,
          differing.map(({ given }) => given),
        );
        for (const { given, held } of differing) {
          if (spellings.get(given[from]) === held[at]) held[at] = inTheirType(pair, given[from]);
        }
      }
    }
    yield batch;
  }
}
