import { type AnswerOf, askRowCount, askRows } from "../app/index.js";
import type { Side } from "../audit/index.js";
import { counted, visible } from "../base/index.js";
import type { GivenMoment } from "../history/index.js";
import { rowToJson } from "../rows/index.js";
import { firstItems, type ListOptions, limitOf, linesOf, listing, moreLine } from "./lists.js";
import { jsonText, print, printJson, stream } from "./output.js";
import { withAnswer } from "./service.js";
import { table } from "./table.js";
import { colours, time } from "./text.js";
import { showValue } from "./values.js";

type RowsOptions = ListOptions & { at?: GivenMoment; side?: Side; where?: string; count?: boolean };
type Found = AnswerOf<typeof askRows>;

/** Columns are aligned this many rows at a time, so that a list of any length fits in memory. */
const ROWS_PER_TABLE = 200;
const MOST_COLUMNS = 12;

function title(name: string, { snapshot, sealedAt, deliveredAt }: Found["when"]): string {
  return deliveredAt
    ? `${visible(name)}, the destination from ${time(deliveredAt)}`
    : `${visible(name)}, snapshot ${snapshot} of ${time(sealedAt)}`;
}

async function printTable({ rows, columns: all }: Found, options: RowsOptions): Promise<void> {
  const columns = options.full ? all : all.slice(0, MOST_COLUMNS);
  const headings = columns.map(({ name }) => colours.dim(visible(name)));
  let lines: string[][] = [];
  async function flush(): Promise<void> {
    if (lines.length > 0) await print(...table([headings, ...lines]));
    lines = [];
  }
  const list = firstItems(rows, limitOf(options));
  for await (const batch of list.batches) {
    for (const cells of batch) {
      lines.push(columns.map(({ type }, at) => showValue({ type, cell: cells[at] ?? null }, options)));
      if (lines.length === ROWS_PER_TABLE) await flush();
    }
    // Whole values may be megabytes long.
    if (options.full) await flush();
  }
  await flush();
  if (list.shown === 0) return print(options.where === undefined ? "It has no rows." : "No row matches.");
  if (columns.length < all.length)
    await print(colours.dim(`See ${counted(all.length - columns.length, "more column")} with --full.`));
  if (list.hasMore) await print(moreLine(list.shown));
}

export function printRowsAsJson({ rows, columns }: Found, options: ListOptions): Promise<void> {
  return stream(linesOf(firstItems(rows, limitOf(options)).batches, (cells) => [jsonText(rowToJson(columns, cells))]));
}

export function rows(pipeline: string, options: RowsOptions): Promise<void> {
  if (options.count) {
    return withAnswer(options, askRowCount, { ...options, pipeline }, ({ when, rowCount }) => {
      if (options.json) return printJson({ pipeline, snapshot: when.snapshot, rowCount });
      return print(`${title(pipeline, when)}: ${counted(rowCount, options.where ? "matching row" : "row")}`);
    });
  }
  return withAnswer(options, askRows, { ...listing(options), pipeline }, async (found) => {
    if (options.json) return printRowsAsJson(found, options);
    await print(title(pipeline, found.when));
    await printTable(found, options);
  });
}
