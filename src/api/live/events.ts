import { type PipelineEvent, readEvents } from "../../audit/index.js";
import { type Db, type EventFilter, newestPosition } from "../../store/index.js";
import { createLoaders } from "../loaders.js";
import { createMailbox, type Published } from "./mailbox.js";
import { createTurns } from "./turns.js";

const BATCH = 500;
/** Each subscriber that catches up holds a batch of its own. */
const REPLAY_BATCH = 50;

export type FeedFilter = Pick<EventFilter, "pipelineId" | "types" | "after">;

function matches({ pipelineId, types, after }: FeedFilter, event: PipelineEvent): boolean {
  return (
    event.position > after &&
    (pipelineId === undefined || pipelineId === event.pipelineId) &&
    (types?.includes(event.type) ?? true)
  );
}

/** One reader of the event table for all of a server's subscribers. */
export async function createEventFeed(db: Db, backlog: number, onError: (error: unknown) => void) {
  const listeners = new Set<(published: Published<PipelineEvent>) => void>();
  /** Listeners have been told of everything up to here, and will be told of everything after. */
  let position = await newestPosition(db);

  const { wake } = createTurns(async () => {
    const events = await readEvents(db, { after: position, limit: BATCH });
    const load = createLoaders(db);
    for (const item of events) {
      position = item.position;
      for (const listener of listeners) listener({ item, load });
    }
    if (events.length === BATCH) wake();
  }, onError);

  /** Each matching event once, in order: from the table at the client's own pace, and live once it has caught up. */
  async function* follow(filter: FeedFilter, signal: AbortSignal): AsyncGenerator<Published<PipelineEvent>> {
    let { after } = filter;
    while (after < position && !signal.aborted) {
      const through = position;
      const events = await readEvents(db, { ...filter, after, through, limit: REPLAY_BATCH });
      const load = createLoaders(db);
      for (const item of events) yield { item, load };
      after = events[REPLAY_BATCH - 1]?.position ?? through;
    }
    // Nothing is awaited between the last look at `position` and here, so no event can fall in between.
    const mailbox = createMailbox<Published<PipelineEvent>>(backlog);
    const listener = (published: Published<PipelineEvent>) => {
      if (matches(filter, published.item)) mailbox.put(published.item.position, published);
    };
    listeners.add(listener);
    try {
      yield* mailbox.items(signal);
    } finally {
      listeners.delete(listener);
    }
  }

  return { wake, follow, listeners };
}
