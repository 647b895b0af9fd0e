// Repairs what no job covers: the work of dead processes, diff documents that were put off, and leftovers.

import { runnables } from "../config/index.js";
import { listPipelines } from "../history/index.js";
import {
  discardLeftovers,
  namesWithPendingDocuments,
  nextRuns,
  pipelinesWithLeftovers,
  retryDocuments,
} from "../runs/index.js";
import { isLeaseFree, withLease } from "../store/index.js";
import { namesOf, refuseToWait, type WorkerContext, withOwnSignal } from "./context.js";
import { removeDeadJobs, waitingTasks } from "./jobs.js";
import { scheduleAttempt, taskOf } from "./queue.js";
import { readTotals } from "./totals.js";

const DOCUMENT_BACKOFF_MS = { first: 5000, longest: 600_000 };

/** Gives a job to every unfinished run that has neither a job nor a living process. */
export async function adoptRuns(context: WorkerContext): Promise<void> {
  const { store } = context;
  const runs = await nextRuns(store.sql, namesOf(context));
  if (runs.length === 0) return;
  const waiting = await waitingTasks(store.sql);
  for (const run of runs) {
    if (!waiting.has(taskOf(run.name)) && (await isLeaseFree(store, run.pipelineId))) {
      await scheduleAttempt(store, run);
    }
  }
}

/** A duty that writes put-off diff documents, waiting twice as long after each try. */
export function documentRetrier(context: WorkerContext): () => Promise<void> {
  const { store, logger, signal, spawn } = context;
  const backoffs = new Map<string, { wait: number; until: number }>();
  return async () => {
    const pending = await namesWithPendingDocuments(store.sql, namesOf(context));
    for (const config of runnables(context.config)) {
      const { name } = config;
      if (!pending.includes(name)) backoffs.delete(name);
      const last = backoffs.get(name);
      if (!pending.includes(name) || (last && last.until > Date.now())) continue;
      const wait = Math.min(last ? last.wait * 2 : DOCUMENT_BACKOFF_MS.first, DOCUMENT_BACKOFF_MS.longest);
      backoffs.set(name, { wait, until: Date.now() + wait });
      void spawn(`documents ${name}`, async () => {
        const written = await withOwnSignal(signal, (own) =>
          retryDocuments(store, config, { signal: own, onWait: refuseToWait }),
        );
        if (written) logger.info({ pipeline: name }, "Diff documents that were put off are written");
        else logger.warn({ pipeline: name }, "The diff destination still doesn't take its documents");
      });
    }
  };
}

export async function tidy({ store, logger, signal, spawn }: WorkerContext): Promise<void> {
  await removeDeadJobs(store.sql);
  for (const { id, name } of await pipelinesWithLeftovers(store.sql)) {
    await spawn(`leftovers ${name}`, () =>
      withLease(store, id, { signal, onWait: refuseToWait }, async (lease) => {
        if (await lease.write((tx) => discardLeftovers(tx, id)))
          logger.info({ pipeline: name }, "Abandoned staging removed");
      }),
    );
  }
  // Keeps the first request for metrics quick, however long nobody has made one.
  for (const { id } of await listPipelines(store.sql)) if (!signal.aborted) await readTotals(store.sql, id);
}
