import { isUnfinished, type Run, runsById, unfinishedRuns } from "../../runs/index.js";
import type { Db } from "../../store/index.js";
import { createLoaders } from "../loaders.js";
import { createMailbox, type Published } from "./mailbox.js";
import { createTurns } from "./turns.js";

export interface ProgressFilter {
  pipelineId?: number;
  runId?: string;
}

const REMEMBERED_RUNS = 200;

/** A run is often read twice in one state. Tells whether a state is news. */
function createNewsFilter(): (run: Run) => boolean {
  const states = new Map<string, string>();
  return ({ id, status, stage, progress, attempts, finishedAt }) => {
    const [earlier, state] = [states.get(id), JSON.stringify([status, stage, progress, attempts, finishedAt])];
    states.delete(id);
    states.set(id, state);
    const [oldest] = states.keys();
    if (oldest !== undefined && states.size > REMEMBERED_RUNS) states.delete(oldest);
    return state !== earlier;
  };
}

/** One reader of runs for all of a server's subscribers. A client that is slow gets only each run's latest state. */
export function createProgressFeed(db: Db, backlog: number, onError: (error: unknown) => void) {
  const listeners = new Set<(published: Published<Run>) => void>();
  let changed = new Set<string>();

  const turns = createTurns(async () => {
    const ids = [...changed];
    changed = new Set();
    if (listeners.size === 0 || ids.length === 0) return;
    const runs = await runsById(db, ids).catch((error: unknown) => {
      for (const id of ids) changed.add(id);
      throw error;
    });
    const load = createLoaders(db);
    for (const item of runs.sort((a, b) => a.sequence - b.sequence)) {
      for (const listener of listeners) listener({ item, load });
    }
  }, onError);

  function touch(runId: string): void {
    changed.add(runId);
    turns.wake();
  }

  /** Makes up for notices that were lost. */
  async function poll(): Promise<void> {
    if (listeners.size === 0) return;
    for (const { id } of await unfinishedRuns(db)) changed.add(id);
    turns.wake();
  }

  async function* follow({ pipelineId, runId }: ProgressFilter, signal: AbortSignal): AsyncGenerator<Published<Run>> {
    const mailbox = createMailbox<Published<Run>>(backlog);
    const isNews = createNewsFilter();
    const listener = (published: Published<Run>) => {
      const run = published.item;
      const wanted = (runId ?? run.id) === run.id && (pipelineId ?? run.pipelineId) === run.pipelineId;
      if (wanted && isNews(run)) mailbox.put(run.id, published);
    };
    await turns.take(async () => {
      const runs = await (runId === undefined ? unfinishedRuns(db, pipelineId) : runsById(db, [runId]));
      const load = createLoaders(db);
      for (const item of runs) listener({ item, load });
      listeners.add(listener);
    });
    try {
      for await (const published of mailbox.items(signal)) {
        yield published;
        if (runId !== undefined && !isUnfinished(published.item)) return;
      }
    } finally {
      listeners.delete(listener);
    }
  }

  return { touch, poll, follow, listeners };
}
