import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/index.js";

test("a store that offers no TLS is refused with advice", async () => {
  const server = createServer((socket) => socket.on("error", () => {}).once("data", () => socket.end("N")));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const databaseUrl = `postgres://rowtrail@127.0.0.1:${server.address().port}/log?sslmode=require`;
  await expect(openStore({ databaseUrl, directory: "." })).rejects.toMatchObject({
    code: "STORE_REFUSED",
    message: expect.stringContaining("Check sslmode"),
  });
});
