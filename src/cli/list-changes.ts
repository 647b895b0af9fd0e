import { setTimeout as sleep } from "node:timers/promises";
import { feedCursor, feedPlace, keysOfRow, storedTable, type TablePicker, tablePicker } from "../app/index.js";
import { allOf, codeOf } from "../base/index.js";
import {
  type DeliveredChange,
  deliveredChanges,
  deliveredFor,
  type FeedRange,
  hasArrivedAfter,
} from "../delivery/index.js";
import {
  type History,
  type LogPlace,
  listPipelines,
  openHistory,
  passes,
  placeAfter,
  type RowEventFilter,
  sealedChanges,
  sideMatcher,
} from "../history/index.js";
import type { Change } from "../rows/index.js";
import { type Db, isPooled, listenForNotices, newestPosition, POOLED_POLL_MS } from "../store/index.js";
import { badUsage } from "./exit.js";
import { changeFilter, type FilterOptions, rowFilter } from "./filters.js";
import { batchSizeOf, type ListOptions, limitOf, linesOf, printList } from "./lists.js";
import { jsonText, print, stream } from "./output.js";
import { type Project, withProjectToRead } from "./project.js";
import { deliveryLines, deliveryToJson, eventLines, eventToJson, withApprovals, withOutcomes } from "./row-events.js";
import { stopSignal } from "./signals.js";
import { colours } from "./text.js";

interface ChangesOptions extends ListOptions, FilterOptions {
  since?: Date;
  until?: Date;
  whereBefore?: string;
  whereAfter?: string;
  delivered?: boolean;
  key?: string;
  after?: string;
  follow?: boolean;
}

/** A notice only wakes a follower. This is the delay when one is lost. */
const POLL_MS = 2_000;
const NONE = "There are no such changes.";

interface Table {
  name: string;
  history: History;
  matches(change: Change): boolean;
}

/** The tables that have the filters' columns, by id. It is an error if none has, so that a typo isn't "no changes". */
async function openTables(db: Db, pick: TablePicker, options: ChangesOptions) {
  const sides = { whereBefore: rowFilter(options.whereBefore), whereAfter: rowFilter(options.whereAfter) };
  const through = await newestPosition(db);
  const synced = pick(await listPipelines(db)).filter(({ sealedSnapshot }) => sealedSnapshot > 0);
  const all = await allOf(synced.map(async ({ id, name }) => ({ name, history: await openHistory(db, id) })));
  const histories = all.map(({ history }) => history);
  const [first, second] = histories;
  const filter: RowEventFilter = { ...(first && changeFilter(second ? histories : first, options)), ...sides };
  const tables = new Map<number, Table>();
  let unknown: unknown;
  for (const { name, history } of all) {
    try {
      const matches = sideMatcher(history, sides);
      tables.set(history.pipelineId, { name, history, matches: (change) => passes(filter, change) && matches(change) });
    } catch (error) {
      if (codeOf(error) !== "UNKNOWN_COLUMN") throw error;
      unknown ??= error;
    }
  }
  if (tables.size === 0 && unknown) throw unknown;
  return { tables, filter, through };
}

/** Prints as many items as the options allow, and gives their number. JSON has no line that says that there are more. */
async function printFirst<T>(source: AsyncIterable<T[]>, options: ListOptions, show: (item: T) => string[]) {
  let left = limitOf(options);
  async function* withinLimit() {
    for await (const batch of source) {
      yield batch.slice(0, left);
      left -= batch.length;
      if (left <= 0) return;
    }
  }
  return printList(options.json ? withinLimit() : source, options, show);
}

async function printSourceChanges({ db }: Project, pick: TablePicker, options: ChangesOptions): Promise<void> {
  const { tables, filter, through } = await openTables(db, pick, options);
  const range = { pipelineIds: [...tables.keys()], through, since: options.since, until: options.until };
  async function* told() {
    for await (const events of sealedChanges(db, range, () => ({ ...filter, batchSize: batchSizeOf(options) }))) {
      yield withOutcomes(events);
    }
  }
  const shown = await printFirst(told(), options, (event) => {
    const name = tables.get(event.history.pipelineId)?.name;
    return options.json
      ? [jsonText({ pipeline: name, ...eventToJson(event) })]
      : eventLines(event, { ...options, name });
  });
  if (shown === 0 && !options.json) await print(NONE);
}

/** What has arrived after a place, up to the log's present end. */
async function readDelivered(db: Db, pick: TablePicker, options: ChangesOptions, after: LogPlace | undefined) {
  const { tables, through } = await openTables(db, pick, options);
  const { since, until, key } = options;
  const range: FeedRange = { after, through, batchSize: batchSizeOf(options) };
  async function* ofRow(text: string) {
    for (const { history } of tables.values()) yield* deliveredFor(history, await keysOfRow(history, { text }), range);
  }
  const isWanted = ({ arrival: { pipelineId, deliveredAt: at }, change }: DeliveredChange) =>
    at >= (since ?? at) && at <= (until ?? at) && tables.get(pipelineId)?.matches(change);
  async function* changes() {
    const all = key === undefined ? deliveredChanges(db, [...tables.keys()], { ...range, since, until }) : ofRow(key);
    for await (const batch of all) {
      const wanted = batch
        .filter(isWanted)
        .map((each) => ({ ...each, name: tables.get(each.arrival.pipelineId)?.name }));
      yield withApprovals(db, wanted);
    }
  }
  return { changes: changes(), through };
}

/** Gives a function that waits until changes have arrived after a position, or the command is stopped. */
async function watchArrivals({ store: { sql } }: Project, signal: AbortSignal) {
  let news = new AbortController();
  const unlisten = await listenForNotices(sql, { onEvents: () => news.abort(), onProgress() {} });
  signal.addEventListener("abort", () => news.abort());
  async function arrivalAfter(position: number): Promise<void> {
    for (;;) {
      news = new AbortController();
      if (signal.aborted || (await hasArrivedAfter(sql, position))) return;
      await sleep(isPooled(sql) ? POOLED_POLL_MS : POLL_MS, undefined, { signal: news.signal }).catch(() => {});
    }
  }
  return { arrivalAfter, unlisten };
}

async function printDelivered(project: Project, pick: TablePicker, options: ChangesOptions): Promise<void> {
  const { db } = project;
  let after = feedPlace(options.after, await newestPosition(db));
  function show(each: Parameters<typeof deliveryToJson>[0] & { name?: string }): string[] {
    after = each.place;
    const { name } = each;
    return options.json
      ? [jsonText({ pipeline: name, ...deliveryToJson(each) })]
      : deliveryLines(each, { ...options, name });
  }
  if (options.follow) {
    const signal = stopSignal();
    const { arrivalAfter, unlisten } = await watchArrivals(project, signal);
    async function* forEver() {
      while (!signal.aborted) {
        const { changes, through } = await readDelivered(
          db,
          pick,
          { ...options, limit: Number.POSITIVE_INFINITY },
          after,
        );
        for await (const text of linesOf(changes, show)) {
          yield text;
          if (signal.aborted) return;
        }
        after = placeAfter(through);
        await arrivalAfter(through);
      }
    }
    await stream(forEver()).finally(unlisten);
  } else {
    const shown = await printFirst((await readDelivered(db, pick, options, after)).changes, options, show);
    if (shown === 0 && !options.json) await print(NONE);
  }
  if (after && !options.json) await print(colours.dim(`Go on from here with --after ${feedCursor(after)}`));
}

function checkOptions(names: string[], { delivered, key, after, follow, limit, until }: ChangesOptions): void {
  if (!delivered && (follow || (key ?? after) !== undefined)) {
    throw badUsage('--after, --follow and --key go with --delivered. For one row of the source, use "history".');
  }
  if (follow && (limit ?? until) !== undefined)
    throw badUsage("--follow has no end, so leave out --limit and --until.");
  if (key !== undefined && names.length !== 1) throw badUsage("A key belongs to one table. Name just that pipeline.");
}

export function changes(names: string[], options: ChangesOptions): Promise<void> {
  checkOptions(names, options);
  return withProjectToRead(options, async (project) => {
    if (options.key !== undefined) await storedTable(project, names[0] ?? "");
    const pick = await tablePicker(project, names.length > 0 ? names : undefined);
    await (options.delivered ? printDelivered : printSourceChanges)(project, pick, options);
  });
}
