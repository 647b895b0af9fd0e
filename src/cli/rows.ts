import { storedTable } from "../app/index.js";
import { countStateRows, type Side, stateAt, stateRows, type TableState } from "../audit/index.js";
import { counted, visible } from "../base/index.js";
import { filterOn, type GivenMoment, layoutAt, openHistory, type SnapshotRow } from "../history/index.js";
import { type Column, rowToJson } from "../rows/index.js";
import { rowFilter } from "./filters.js";
import { batchSizeOf, type ListOptions, limitOf, moreLine } from "./lists.js";
import { jsonText, print, printJson } from "./output.js";
import { withProjectToRead } from "./project.js";
import { table } from "./table.js";
import { colours, time } from "./text.js";
import { showValue } from "./values.js";

type RowsOptions = ListOptions & { at?: GivenMoment; side?: Side; where?: string; count?: boolean };

/** Columns are aligned this many rows at a time, so that a list of any length fits in memory. */
const ROWS_PER_TABLE = 200;
const MOST_COLUMNS = 12;

function title(name: string, { snapshot, destination }: TableState): string {
  return destination
    ? `${visible(name)}, the destination from ${time(destination.at)}`
    : `${visible(name)}, snapshot ${snapshot.number} of ${time(snapshot.createdAt)}`;
}

/** The first rows, up to the limit. Returns whether there are more. */
async function takeRows(
  batches: AsyncIterable<SnapshotRow[]>,
  limit: number,
  take: (rows: SnapshotRow[]) => Promise<void>,
) {
  let taken = 0;
  for await (const batch of batches) {
    await take(batch.slice(0, limit - taken));
    taken += batch.length;
    if (taken > limit) return true;
  }
  return false;
}

async function printTable(
  batches: AsyncIterable<SnapshotRow[]>,
  all: readonly Column[],
  options: RowsOptions,
): Promise<void> {
  const columns = options.full ? all : all.slice(0, MOST_COLUMNS);
  const headings = columns.map(({ name }) => colours.dim(visible(name)));
  let [lines, shown] = [[] as string[][], 0];
  async function flush(): Promise<void> {
    if (lines.length > 0) await print(...table([headings, ...lines]));
    lines = [];
  }
  const hasMore = await takeRows(batches, limitOf(options), async (rows) => {
    for (const { cells } of rows) {
      lines.push(columns.map(({ type }, at) => showValue({ type, cell: cells[at] ?? null }, options)));
      if (++shown % ROWS_PER_TABLE === 0) await flush();
    }
    // Whole values may be megabytes long.
    if (options.full) await flush();
  });
  await flush();
  if (shown === 0) return print(options.where === undefined ? "It has no rows." : "No row matches.");
  if (columns.length < all.length)
    await print(colours.dim(`See ${counted(all.length - columns.length, "more column")} with --full.`));
  if (hasMore) await print(moreLine(shown));
}

export function rows(name: string, options: RowsOptions): Promise<void> {
  const where = rowFilter(options.where);
  return withProjectToRead(options, async (project) => {
    const { sql } = project.store;
    const { id } = await storedTable(project, name);
    const state = await stateAt(sql, id, options.at, options.side ?? "SOURCE");
    const history = await openHistory(sql, id);
    const layout = layoutAt(history, state.snapshot.number);
    if (where) filterOn(history, where, layout);
    if (options.count) {
      const rowCount = await countStateRows(history, state, { where });
      if (options.json) return printJson({ pipeline: name, snapshot: state.snapshot.number, rowCount });
      return print(`${title(name, state)}: ${counted(rowCount, where ? "matching row" : "row")}`);
    }
    const batches = stateRows(history, state, { where, batchSize: batchSizeOf(options) });
    if (options.json) {
      await takeRows(batches, limitOf(options), (some) =>
        print(...some.map(({ cells }) => jsonText(rowToJson(layout.columns, cells)))),
      );
      return;
    }
    await print(title(name, state));
    await printTable(batches, layout.columns, options);
  });
}
