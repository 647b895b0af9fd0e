import { EventFeed, type Progress, ProgressFeed } from "./operations.generated.ts";
import { refresh } from "./queries.ts";
import { openSocket } from "./request.ts";
import { createStore } from "./store.ts";

const RETRY_MILLISECONDS = { first: 500, longest: 5_000 };
/** A connection that a sleeping laptop or a proxy dropped says nothing, so pings find out. */
const PONG_MILLISECONDS = 10_000;

/** Events after which there are other pipelines, or other groups of them. */
const CHANGES_THE_LIST = ["PipelineCreated", "PipelineRenamed", "JoinedGroup", "LeftGroup"];

export const connection = createStore<"connecting" | "live" | "lost">("connecting");

/** Of the runs that are queued or running, by id. */
export const liveProgress = createStore<ReadonlyMap<string, Progress>>(new Map());

function noteProgress({ syncProgress: { run, ...progress } }: ProgressFeed): void {
  const next = new Map(liveProgress.get());
  if (run.status === "QUEUED" || run.status === "RUNNING") next.set(run.id, progress);
  else next.delete(run.id);
  liveProgress.set(next);
}

/** Keeps the page current until the returned function is called. Nothing is replayed: a reconnection fetches anew. */
export function followServer(): () => void {
  let retry: ReturnType<typeof setTimeout> | undefined;
  let delay = RETRY_MILLISECONDS.first;
  let disconnect = () => {};

  function connect(): void {
    const socket = openSocket();
    let open = true;
    let silence: ReturnType<typeof setTimeout> | undefined;
    disconnect = () => {
      open = false;
      clearTimeout(silence);
      Promise.resolve(socket.dispose()).catch(() => {});
    };
    const lost = () => {
      if (!open) return;
      disconnect();
      connection.set("lost");
      liveProgress.set(new Map());
      // This finds out if the token was withdrawn, and keeps the page current behind a proxy that has no WebSockets.
      refresh();
      retry = setTimeout(connect, delay);
      delay = Math.min(delay * 2, RETRY_MILLISECONDS.longest);
    };
    socket.on("ping", (received) => {
      if (!received) silence = setTimeout(lost, PONG_MILLISECONDS);
    });
    socket.on("pong", () => clearTimeout(silence));
    socket.on("connected", () => {
      delay = RETRY_MILLISECONDS.first;
      connection.set("live");
      // Once the subscriptions have started, so that nothing falls between the fetch and them.
      setTimeout(refresh, RETRY_MILLISECONDS.first);
    });
    const ending = { error: lost, complete: lost };
    socket.subscribe<EventFeed>(
      { query: EventFeed.toString() },
      {
        ...ending,
        next({ data }) {
          const event = data?.pipelineEvents;
          refresh(!event || CHANGES_THE_LIST.includes(event.__typename) ? undefined : event.pipeline.name);
        },
      },
    );
    socket.subscribe<ProgressFeed>(
      { query: ProgressFeed.toString() },
      { ...ending, next: ({ data }) => data && noteProgress(data) },
    );
  }

  connect();
  return () => {
    clearTimeout(retry);
    disconnect();
    connection.set("connecting");
    liveProgress.set(new Map());
  };
}
