import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { sqlserver } from "../../../src/connectors/sqlserver/index.js";
import { readOptions } from "../database/harness.js";

const PRELOGIN = 0x12;
/** One option: encryption isn't supported. */
const GREETING = Buffer.from([1, 0, 6, 0, 1, 0xff, 2]);
const DONE_WITH_ERROR = Buffer.from([0xfd, 2, ...Array(11).fill(0)]);

function errorToken([number, text]) {
  const token = Buffer.alloc(17 + 2 * text.length);
  token[0] = 0xaa;
  token.writeUInt16LE(token.length - 3, 1);
  token.writeUInt32LE(number, 3);
  token[8] = 14;
  token.writeUInt16LE(text.length, 9);
  token.write(text, 11, "utf16le");
  return token;
}

/** The error of a read from a server that answers every login with these errors. */
async function refusedWith(...errors) {
  const server = createServer((socket) => {
    socket.on("error", () => {});
    socket.on("data", ([type]) => {
      const body = type === PRELOGIN ? GREETING : Buffer.concat([...errors.map(errorToken), DONE_WITH_ERROR]);
      const header = Buffer.from([4, 1, 0, 0, 0, 0, 1, 0]);
      header.writeUInt16BE(8 + body.length, 2);
      socket.write(Buffer.concat([header, body]));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const settings = { host: "127.0.0.1", port: server.address().port, username: "ann", encrypt: false };
  const source = sqlserver.openSource({ name: "db", connection: { settings }, config: { table: "t" } });
  return source.read(readOptions).catch((error) => error);
}

const LOGIN_FAILED = [18456, "Login failed for user 'ann'."];

test("a wrong password isn't tried again", async () => {
  expect(await refusedWith(LOGIN_FAILED)).toMatchObject({
    transient: false,
    message: expect.stringContaining("Check the user, password and database"),
  });
});

test.each([
  [40613, "The database is waking"],
  [18401, "The server is being upgraded"],
])("a login that is refused with %i is a passing fault", async (number, text) => {
  expect(await refusedWith([number, text], LOGIN_FAILED)).toMatchObject({
    code: "DATABASE_UNAVAILABLE",
    transient: true,
    message: expect.stringContaining(text),
  });
});
