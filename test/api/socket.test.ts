import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { keepAlive, sender } from "../../src/api/http/socket.js";
import { LIMITS } from "../../src/api/limits.js";

/** The server's end of a connection whose client reads nothing, and so answers no ping. */
async function unanswering() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const client = new WebSocket(`ws://127.0.0.1:${server.address().port}`);
  const [[socket, request]] = await Promise.all([once(server, "connection"), once(client, "open")]);
  client.pause();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "Date"] });
  onTestFinished(() => {
    vi.useRealTimers();
    client.terminate();
    server.close();
  });
  keepAlive(socket, request.socket, LIMITS);
  const isOpenAfter = (minutes) => vi.advanceTimersByTime(minutes * 60_000) && socket.readyState === WebSocket.OPEN;
  return { send: sender(socket, request.socket), isOpenAfter };
}

test("a client that doesn't answer a ping is dropped", async () => {
  const { send, isOpenAfter } = await unanswering();
  await send("little");
  expect(isOpenAfter(1)).toBe(false);
});

test("one that has messages to read first is not", async () => {
  const { send, isOpenAfter } = await unanswering();
  for (let count = 0; count < 100; count++) send("x".repeat(1_000));
  expect(isOpenAfter(60)).toBe(true);
});

test("unless it keeps a large result in the server's memory for long", async () => {
  const { send, isOpenAfter } = await unanswering();
  send("x".repeat(20_000_000));
  expect([isOpenAfter(4), isOpenAfter(2)]).toEqual([true, false]);
});
