// Writes the lines of a use case's reply, as fast as the client takes them.
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { lineOf, type Sent, TOLD, type Watching, WIRE_TYPE } from "../../app/index.js";
import type { Limits } from "../limits.js";

const PROGRESS_MS = 100;

interface Reading {
  /** Takes the next item of a list. */
  step<T>(read: () => Promise<T>): Promise<T>;
  /** Called before an answer that has lists. It may throw. */
  beforeLists(): void;
}

export function openReply(response: ServerResponse, limits: Limits, signal: AbortSignal, reading: Reading) {
  // nginx would otherwise keep the lines back.
  response.writeHead(200, { "Content-Type": WIRE_TYPE, "X-Accel-Buffering": "no" }).flushHeaders();
  let lists = 0;

  function write(text: string): void {
    if (response.writableEnded || response.destroyed) return;
    // What work prints can't wait for the client.
    if (response.writableLength > limits.resultBytes) response.destroy();
    else response.write(text);
  }

  const heartbeat = setInterval(() => response.writableNeedDrain || write("\n"), limits.heartbeatMilliseconds);

  async function taken(): Promise<void> {
    signal.throwIfAborted();
    if (!response.writableNeedDrain) return;
    const stalled = setTimeout(() => response.destroy(), limits.stalledExportMilliseconds);
    await once(response, "drain", { signal }).finally(() => clearTimeout(stalled));
  }

  /** Sends a value, and then each list in it. */
  async function sendWhole(sent: Sent): Promise<void> {
    const found = new Map<number, AsyncIterable<unknown>>();
    const line = lineOf(sent, (list) => found.set(++lists, list) && lists);
    if (sent.type === "answer" && found.size > 0) reading.beforeLists();
    write(line);
    for (const [list, items] of found) {
      const source = items[Symbol.asyncIterator]();
      try {
        for (;;) {
          await taken();
          const { done, value } = await reading.step(() => source.next());
          if (done) break;
          await sendWhole({ type: "item", list, value });
        }
      } finally {
        await source.return?.();
      }
      send({ type: "end", list });
    }
  }

  const send = (sent: Sent) => write(lineOf(sent, () => 0));
  const watching: Watching = {};
  for (const to of TOLD) watching[to] = (what?: unknown) => send({ type: "told", to, what });
  let last = { doing: "", at: 0 };
  watching.onProgress = (what) => {
    const doing = `${what.stage} ${what.waitingFor}`;
    if (doing === last.doing && (response.writableNeedDrain || Date.now() - last.at < PROGRESS_MS)) return;
    last = { doing, at: Date.now() };
    send({ type: "told", to: "onProgress", what });
  };

  return {
    watching,
    send,
    answer: (value: unknown) => sendWhole({ type: "answer", value }),
    end(): void {
      clearInterval(heartbeat);
      response.setTimeout(limits.stalledExportMilliseconds, () => response.destroy()).end();
    },
  };
}
