// What happened to a row and to all the rows of its group that ever referred to it.

import { allOf, counted, RowtrailError } from "../base/index.js";
import {
  type History,
  inOrderOfPlaces,
  keysOfRows,
  LOG_START,
  type LogPlace,
  type Pipeline,
  placeAfter,
  placed,
  type RowEventFilter,
  rowEvents,
  rowStory,
  type SealedChange,
  tablesEverIn,
  versionBefore,
} from "../history/index.js";
import { type Db, newestPosition } from "../store/index.js";
import { follow } from "./related/follow.js";
import { openLinks } from "./related/links.js";

/** Their keys are held in memory. */
const MOST_RELATED_ROWS = 100_000;

/** Some rows of one table, by all the keys that they have had. */
interface StoryTable {
  pipeline: Pipeline;
  history: History;
  keys: string[];
  /** For the table of the row that was asked about: that row's own keys. */
  own?: string[];
}

export interface Story {
  tables: StoryTable[];
  /** A position of the log that all their histories reach. */
  through: number;
}

/** A row, and the rows of its group that have ever referred to it in the source. */
export async function relatedRows(
  db: Db,
  { id, groupId }: Pipeline,
  key: string,
  { notThrough, signal }: { notThrough?: readonly string[]; signal?: AbortSignal },
): Promise<Story> {
  if (groupId === null) {
    throw new RowtrailError(
      "BAD_USAGE",
      "Only a group knows the foreign keys between its tables, and this pipeline isn't in one. Leave out --related (related).",
    );
  }
  const through = await newestPosition(db);
  const group = await openLinks(db, await tablesEverIn(db, groupId), notThrough);
  let found = 0;
  function onFound(): void {
    if (++found <= MOST_RELATED_ROWS) return;
    throw new RowtrailError(
      "TOO_MANY_RELATED",
      `More than ${counted(MOST_RELATED_ROWS, "row")} have referred to this one. Leave a foreign key out with --not-through (notThrough), or filter a table's changes by the column that refers to it.`,
    );
  }
  await follow(group, { pipelineId: id, key }, { signal, onFound });
  const tables = group.tables
    .filter(({ keys }) => keys.size > 0)
    .map(async ({ pipeline, history, keys }) => {
      const own = pipeline.id === id ? (await keysOfRows(history, [key])).get(key) : undefined;
      return { pipeline, history, keys: [...keys], own };
    });
  return { tables: await allOf(tables), through };
}

/** Their changes in the order sealed. `filterOf` gives each table's own filter. */
export function relatedStory(
  { tables, through }: Story,
  filterOf: (history: History) => RowEventFilter | Promise<RowEventFilter>,
  after: LogPlace = LOG_START,
): AsyncGenerator<SealedChange[]> {
  async function* changesOf(history: History, keys: string[], isOwn: boolean) {
    if (keys.length === 0) return;
    const filter = await filterOf(history);
    const afterId = Math.max(filter.afterId ?? 0, await versionBefore(history, after));
    const throughId = Math.min(
      filter.throughId ?? Number.POSITIVE_INFINITY,
      await versionBefore(history, placeAfter(through)),
    );
    const range = { ...filter, afterId, throughId };
    for await (const events of isOwn ? rowStory(history, keys, range) : rowEvents(history, { ...range, keys })) {
      yield await placed(history, events);
    }
  }
  const streams = tables.flatMap(({ history, keys, own = [] }) => {
    const others = keys.filter((key) => !own.includes(key));
    return [changesOf(history, own, true), changesOf(history, others, false)];
  });
  return inOrderOfPlaces(streams);
}
