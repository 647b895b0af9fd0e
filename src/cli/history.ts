import { encodeKey, type KnownPipeline, keysOfRow, rowsRelatedTo, storedTable } from "../app/index.js";
import { relatedStory, type Story } from "../audit/index.js";
import { quote, visible } from "../base/index.js";
import { type DeliveredChange, deliveredFor, readDestination, restoresAfter } from "../delivery/index.js";
import {
  type History,
  idsBetween,
  inOrderOfPlaces,
  isErased,
  openHistory,
  passes,
  readErasedKeys,
  type SealedChange,
} from "../history/index.js";
import { type Db, newestPosition } from "../store/index.js";
import { badUsage } from "./exit.js";
import { changeFilter, type FilterOptions } from "./filters.js";
import { type ListOptions, limitOf, moreLine } from "./lists.js";
import { jsonText, print, stream } from "./output.js";
import { type Project, withProjectToRead } from "./project.js";
import {
  byHistory,
  deliveryLines,
  deliveryToJson,
  eventLines,
  eventToJson,
  withApprovals,
  withOutcomes,
} from "./row-events.js";

interface HistoryOptions extends ListOptions, FilterOptions {
  since?: Date;
  until?: Date;
  related?: boolean;
  notThrough?: string[];
}

type Entry = SealedChange | DeliveredChange;

const isEvent = (entry: Entry): entry is SealedChange => "history" in entry;

async function storyOf(
  project: Project,
  pipeline: KnownPipeline,
  text: string,
  options: HistoryOptions,
): Promise<Story> {
  const { related, notThrough } = options;
  if (notThrough && !related) throw badUsage("--not-through goes with --related.");
  const through = await newestPosition(project.db);
  const history = await openHistory(project.db, pipeline.id);
  if (related) return rowsRelatedTo(project, pipeline, encodeKey(history, { text }), { notThrough });
  const keys = await keysOfRow(history, { text });
  return { tables: [{ pipeline, history, keys, own: keys }], through };
}

/** In JSON a restore is part of the change before it, so that each line is still a change of the source. */
function entriesOf(story: Story, options: HistoryOptions): AsyncGenerator<Entry[]> {
  const histories = story.tables.map(({ history }) => history);
  const filter = changeFilter(options.related ? histories : (histories[0] ?? []), options);
  const events = relatedStory(story, async (history) => ({ ...filter, ...(await idsBetween(history, options)) }));
  if (options.json) return events;
  const { since, until } = options;
  const isWanted = ({ arrival: { deliveredAt: at }, change }: DeliveredChange) =>
    at >= (since ?? at) && at <= (until ?? at) && passes(filter, change);
  async function* restoresOf({ history, keys }: Story["tables"][number]) {
    for await (const restores of deliveredFor(history, keys, { restoresOnly: true })) yield restores.filter(isWanted);
  }
  return inOrderOfPlaces<Entry>([events, ...story.tables.map(restoresOf)]);
}

type NameOf = (pipelineId: number) => string | undefined;

async function jsonLines(entries: Entry[], nameOf: NameOf): Promise<string[]> {
  const events = await withOutcomes(entries.filter(isEvent));
  const restores = new Map<History, Awaited<ReturnType<typeof restoresOf>>>();
  async function restoresOf(history: History, ids: number[]) {
    const byEvent = new Map(ids.map((id) => [id, [] as ReturnType<typeof deliveryToJson>[]]));
    for (const restore of await withApprovals(history.db, await restoresAfter(history, ids))) {
      byEvent.get(restore.eventId)?.push(deliveryToJson(restore));
    }
    return byEvent;
  }
  for (const [history, own] of byHistory(events))
    restores.set(
      history,
      await restoresOf(
        history,
        own.map(({ id }) => id),
      ),
    );
  return events.map((event) => {
    const { history, id } = event;
    return jsonText({
      ...eventToJson(event),
      restores: restores.get(history)?.get(id),
      pipeline: nameOf(history.pipelineId),
    });
  });
}

async function textLines(db: Db, entries: Entry[], nameOf: NameOf, showing: { full?: boolean; delivers: boolean }) {
  const events = (await withOutcomes(entries.filter(isEvent))).reverse();
  const restores = (
    await withApprovals(
      db,
      entries.filter((entry) => "arrival" in entry),
    )
  ).reverse();
  return entries.flatMap((entry) => {
    const event = isEvent(entry) ? events.pop() : undefined;
    if (event) return eventLines(event, { ...showing, name: nameOf(event.history.pipelineId) });
    const restore = restores.pop();
    return restore ? deliveryLines(restore, { ...showing, name: nameOf(restore.arrival.pipelineId) }) : [];
  });
}

export function history(name: string, key: string, options: HistoryOptions): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const { db } = project;
    const pipeline = await storedTable(project, name);
    const delivers = pipeline.config?.gated ?? (await readDestination(db, pipeline.id)).identity !== null;
    const story = await storyOf(project, pipeline, key, options);
    const nameOf: NameOf = (id) =>
      options.json || options.related
        ? story.tables.find((table) => table.pipeline.id === id)?.pipeline.name
        : undefined;
    async function textOf(entries: Entry[]): Promise<string> {
      const lines = await (options.json
        ? jsonLines(entries, nameOf)
        : textLines(db, entries, nameOf, { ...options, delivers }));
      return lines.map((line) => `${line}\n`).join("");
    }
    const limit = limitOf(options);
    let total = 0;
    // A limit keeps the newest changes, which the log gives last.
    async function* texts(): AsyncGenerator<string> {
      let newest: Entry[] = [];
      for await (const entries of entriesOf(story, options)) {
        total += entries.length;
        if (Number.isFinite(limit)) newest = [...newest, ...entries].slice(-limit);
        else yield textOf(entries);
      }
      if (newest.length > 0) yield textOf(newest);
    }
    await stream(texts());
    if (options.json) return;
    const erased = total === 0 && (await readErasedKeys(db, pipeline));
    if (erased && story.tables.some(({ own }) => own?.some((each) => isErased(erased, each))))
      return print("This key was erased, along with its history. Syncs skip it.");
    const filtered = options.kind ?? options.column ?? options.since ?? options.until;
    if (total === 0) await print(`The key ${visible(quote(key))} has no ${filtered ? "such changes" : "history"}.`);
    if (total > limit) await print(moreLine(limit, total, "newest"));
  });
}
