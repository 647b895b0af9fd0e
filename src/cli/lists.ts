// Lists of any length, in bounded memory. People get the start of one, and programs all of it.
import { figure } from "../base/index.js";
import type { CommonOptions } from "./options.js";
import { jsonText, print, stream } from "./output.js";
import { table } from "./table.js";
import { colours } from "./text.js";

const DEFAULT_LIMIT = 20;

export interface ListOptions extends CommonOptions {
  limit?: number;
  /** Don't shorten long values and wide rows. */
  full?: boolean;
}

export function limitOf({ limit, json }: ListOptions): number {
  return limit ?? (json ? Number.POSITIVE_INFINITY : DEFAULT_LIMIT);
}

/** The options as a use case takes them, to which no limit means all. */
export function listing<Options extends ListOptions>(options: Options): Options {
  return { ...options, limit: Number.isFinite(limitOf(options)) ? limitOf(options) : undefined };
}

/** The first `limit` items. `shown` and `hasMore` are known once `batches` has been read. */
export function firstItems<T>(source: AsyncIterable<T[]>, limit: number) {
  const list = { shown: 0, hasMore: false, batches: take() };
  async function* take(): AsyncGenerator<T[]> {
    for await (const batch of source) {
      const wanted = batch.slice(0, limit - list.shown);
      list.shown += wanted.length;
      list.hasMore = wanted.length < batch.length;
      yield wanted;
      if (list.hasMore) return;
    }
  }
  return list;
}

export async function* linesOf<T>(batches: AsyncIterable<T[]>, show: (item: T) => string[]): AsyncGenerator<string> {
  for await (const batch of batches) yield batch.flatMap((item) => show(item).map((line) => `${line}\n`)).join("");
}

export function moreLine(shown: number, total?: number, which = "first"): string {
  const of = total === undefined ? "" : ` of ${figure(total)}`;
  return colours.dim(`These are the ${which} ${figure(shown)}${of}. See more with --limit N, or --limit all.`);
}

/** Prints as many items as the options allow, and says how to see the rest. Returns how many it printed. */
export async function printList<T>(
  source: AsyncIterable<T[]>,
  options: ListOptions & { total?: number },
  show: (item: T) => string[],
): Promise<number> {
  const list = firstItems(source, limitOf(options));
  await stream(linesOf(list.batches, show));
  if (list.hasMore) await print(moreLine(list.shown, options.total));
  return list.shown;
}

/** An object's JSON without its closing brace, for more members to follow. */
export function openObject(members: object): string {
  return jsonText(members).slice(0, -1);
}

/** `membersOf` gives a batch's JSON, without the brackets. */
export async function* jsonArray<T>(
  batches: AsyncIterable<T[]>,
  membersOf: (batch: T[]) => string,
): AsyncGenerator<string> {
  let separator = "";
  yield "[";
  for await (const batch of batches) {
    if (batch.length === 0) continue;
    yield separator + membersOf(batch);
    separator = ",";
  }
  yield "]";
}

/** One line of JSON: `head`, and then `changes` and `hasMore`. */
export async function* jsonWithChanges<T>(
  head: object,
  source: AsyncIterable<T[]>,
  options: ListOptions,
  toJson: (item: T) => unknown,
): AsyncGenerator<string> {
  const list = firstItems(source, limitOf(options));
  yield `${openObject(head)},"changes":`;
  yield* jsonArray(list.batches, (batch) => jsonText(batch.map((item) => toJson(item))).slice(1, -1));
  yield `,"hasMore":${list.hasMore}}\n`;
}

/** Prints a list that is read newest first, as a table or as a line of JSON for each item. */
export async function printNewest<T>(
  source: AsyncIterable<T[]>,
  options: ListOptions,
  view: { headings: string[]; cells(item: T): string[]; toJson?(item: T): unknown; none: string },
): Promise<void> {
  const list = firstItems(source, limitOf(options));
  if (options.json) return stream(linesOf(list.batches, (item) => [jsonText(view.toJson?.(item) ?? item)]));
  const rows = [view.headings.map(colours.dim)];
  for await (const batch of list.batches) rows.push(...batch.map(view.cells));
  await print(list.shown === 0 ? view.none : table(rows).join("\n"));
  if (list.hasMore) await print(moreLine(list.shown, undefined, "newest"));
}
