// A network that goes silent sends no error, and TCP takes a quarter of an hour to give up on what it has sent.
// A time limit on statements can't stand in: sealing a large snapshot, or waiting behind that, may take any time.
import { connect, type Socket } from "node:net";

/** Of silence before the server is asked whether it is there, and again before its connections are given up. */
export const SILENCE_SECONDS = 10;

/** These come from the server's machine, unlike EHOSTUNREACH. */
const ANSWERS = ["ECONNREFUSED", "ECONNRESET", "EPIPE"];

/** The open connections of this thread, by their server's address. */
const servers = new Map<string, Set<Socket>>();

/** Postgres hangs up on a client that ends before it has said anything, and doesn't log it. */
function knock(host: string, port: number, onAnswer: () => void): Socket {
  return connect(port, host)
    .on("end", onAnswer)
    .on("error", ({ code = "" }: NodeJS.ErrnoException) => ANSWERS.includes(code) && onAnswer())
    .unref()
    .resume()
    .end();
}

function watchServer(host: string, port: number, onLastClosed: () => void): Set<Socket> {
  const sockets = new Set<Socket>();
  let received = 0;
  let knocking: Socket | undefined;
  // Counted, not read from the clock: a process that was paused has not been listening.
  let silentSeconds = 0;
  const reset = () => {
    silentSeconds = 0;
    knocking?.destroy();
  };
  const ticking = setInterval(() => {
    const before = received;
    received = [...sockets].reduce((sum, socket) => sum + socket.bytesRead, 0);
    if (sockets.size === 0) {
      clearInterval(ticking);
      reset();
      onLastClosed();
    } else if (received !== before) reset();
    else if (++silentSeconds === SILENCE_SECONDS) knocking = knock(host, port, reset);
    else if (silentSeconds === 2 * SILENCE_SECONDS) {
      reset();
      const message = `no answer from ${host}:${port} in ${2 * SILENCE_SECONDS} seconds`;
      for (const socket of sockets) socket.destroy(Object.assign(new Error(message), { code: "ETIMEDOUT" }));
    }
  }, 1000).unref();
  return sockets;
}

/** Fails a socket, which has yet to connect, when its server no longer answers anyone here. */
export function failOnSilence(socket: Socket): Socket {
  return socket.once("connect", () => {
    const { remoteAddress: host, remotePort: port } = socket;
    if (host === undefined || port === undefined) return;
    const address = `${host}:${port}`;
    const sockets = servers.get(address) ?? watchServer(host, port, () => servers.delete(address));
    servers.set(address, sockets.add(socket));
    socket.once("close", () => sockets.delete(socket));
  });
}
