// Puts each connection of the store's pool under the same watch as a connector's.
import { subscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import type { ParsedOptions } from "postgres";
import {
  type Backend,
  failOnSilence,
  nameOf,
  openSocket,
  type Place,
  probeSession,
  TIMING,
} from "../connectors/index.js";

/** The driver doesn't say which connections owe an answer. It closes idle ones after this long, so silent ones do. */
const IDLE_SECONDS = 10;

/** The driver announces an attempt just before it asks for the socket, and adds the result when it has one. */
let attempt: { result?: { pid: number } } | undefined;
subscribe("tracing:postgres:connect:start", (context) => {
  attempt = context as typeof attempt;
});
subscribe("tracing:postgres:connect:end", () => {
  attempt = undefined;
});

/** One connection's wait. `session` is its name at the server, which tells whose work it does. */
export interface StoreWait {
  /** Words that follow "waiting for". */
  what: string;
  session: string | null | undefined;
}

/** Listeners, which are told of all the waits there are, oldest first, whenever one starts or ends. */
export type StoreWaits = Set<(waits: StoreWait[]) => void>;

interface Watched {
  socket: Socket;
  place: Place;
  backend(): Backend | undefined;
  expecting?(): boolean;
  onWait?(wait: StoreWait | null): void;
}

export function watchConnection({ socket, place, backend, expecting = () => true, onWait }: Watched): void {
  let session: StoreWait["session"];
  failOnSilence({
    socket,
    server: nameOf(place),
    patienceSeconds: IDLE_SECONDS + 2,
    expecting,
    onWait: (what) => onWait?.(what === null ? null : { what, session }),
    async probe(signal) {
      const activity = await probeSession(place, backend(), signal);
      session = activity.name;
      // The pause may be ours. If it is too long the server ends the session, and the next probe finds it gone.
      return activity.inTransaction ? { state: "working" } : activity;
    },
  });
}

/** Options for a pool, and how to say which session serves a connection when it isn't the one that greeted it. */
export function watchedPool(listeners: StoreWaits) {
  const waits = new Map<Socket, StoreWait>();
  const backends = new Map<number, Backend>();
  function socket(options: ParsedOptions, host: string, port: number) {
    const place = { options, host, port };
    const opened = openSocket(place);
    const connecting = attempt;
    // A request to cancel has a time limit, and the connection that listens is rightly silent.
    if (!connecting || !options.idle_timeout) return opened;
    const backend = () => connecting.result && (backends.get(connecting.result.pid) ?? { pid: connecting.result.pid });
    function onWait(wait: StoreWait | null): void {
      if (wait) waits.set(opened, wait);
      else waits.delete(opened);
      for (const listener of listeners) listener([...waits.values()]);
    }
    watchConnection({ socket: opened, place, backend, onWait });
    return opened.once("close", () => connecting.result && backends.delete(connecting.result.pid));
  }
  return {
    options: { socket, idle_timeout: (IDLE_SECONDS * TIMING.secondMs) / 1000 },
    servedBy: (greetedAs: number, backend: Backend) => void backends.set(greetedAs, backend),
  };
}
