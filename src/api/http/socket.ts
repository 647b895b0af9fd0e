// Writing to a WebSocket, and noticing that its client is gone.

import type { Socket } from "node:net";
import type { WebSocket } from "ws";
import type { Limits } from "../limits.js";

const PING_MS = 30_000;
/** Messages are gathered up to this size, since a write for each would take more time than all else. */
const WRITE_BYTES = 64 * 1024;
/** A ping with no more than this ahead of it reaches even a slow client in time. */
const LITTLE_BYTES = 16 * 1024;
/** What waits for a client beyond this takes memory from the others. */
const MUCH_BYTES = 1024 * 1024;

/** Gives a function that sends a message. It waits while the client has much to read, which holds a subscription back. */
export function sender(socket: WebSocket, stream: Socket): (message: string) => Promise<void> | undefined {
  let corked = false;
  function flush(): void {
    if (corked) stream.uncork();
    corked = false;
  }
  return (message) => {
    if (stream.writableLength + message.length >= WRITE_BYTES) {
      const written = new Promise<void>((resolve) => socket.send(message, () => resolve()));
      flush();
      return written;
    }
    if (!corked) {
      corked = true;
      stream.cork();
      process.nextTick(flush);
    }
    socket.send(message);
    return undefined;
  };
}

/**
 * A client that hasn't answered one ping by the time of the next is gone, unless the ping is behind messages that it
 * is slow to read. TCP then notices if its machine goes away.
 */
export function keepAlive(socket: WebSocket, stream: Socket, { stalledExportMilliseconds }: Limits): void {
  let ping = { at: 0, written: stream.bytesWritten, behindMessages: false, answered: true };
  stream.setKeepAlive(true, PING_MS);
  const pings = setInterval(() => {
    if (ping.answered) {
      const written = stream.bytesWritten;
      ping = { at: Date.now(), written, behindMessages: written - ping.written > LITTLE_BYTES, answered: false };
      return socket.ping();
    }
    const hoards = socket.bufferedAmount > MUCH_BYTES && Date.now() - ping.at >= stalledExportMilliseconds;
    if (!ping.behindMessages || hoards) socket.terminate();
  }, PING_MS);
  socket.on("pong", () => {
    ping.answered = true;
  });
  socket.once("close", () => clearInterval(pings));
}
