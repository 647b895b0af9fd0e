import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Duplex } from "node:stream";
import { TLSSocket } from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { serverOf } from "../../../src/connectors/index.js";
import { explain } from "../../../src/connectors/sqlserver/errors.js";
import { sqlserver } from "../../../src/connectors/sqlserver/index.js";
import { createPool } from "../../../src/connectors/sqlserver/pool.js";
import { hasOpenssl, makeCertificate, WITH_OPENSSL } from "../../support/certificates.js";
import { readOptions } from "../database/harness.js";

const PRELOGIN = 0x12;
const ANSWER = 4;
const [OFF, ON, NOT_SUPPORTED] = [0, 1, 2];
/** One option, which says what the server does about encryption. */
const greeting = (encryption) => Buffer.from([1, 0, 6, 0, 1, 0xff, encryption]);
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

function packet(type, body) {
  const header = Buffer.from([type, 1, 0, 0, 0, 0, 1, 0]);
  header.writeUInt16BE(8 + body.length, 2);
  return Buffer.concat([header, body]);
}

const refusal = (...errors) => Buffer.concat([...errors.map(errorToken), DONE_WITH_ERROR]);

/** Accepts the login, and sends the client on to another server. */
function redirect(host, port) {
  const accepted = Buffer.from([0xad, 10, 0, 1, 0x74, 0, 0, 4, 0, 16, 0, 0, 0]);
  const route = Buffer.alloc(13 + 2 * host.length);
  route[0] = 0xe3;
  route.writeUInt16LE(route.length - 3, 1);
  route[3] = 20;
  route.writeUInt16LE(5 + 2 * host.length, 4);
  route.writeUInt16LE(port, 7);
  route.writeUInt16LE(host.length, 9);
  route.write(host, 11, "utf16le");
  return Buffer.concat([accepted, route, Buffer.from([0xfd, ...Array(12).fill(0)])]);
}

/** A server that gives every login the same answer, and notes how each came. */
async function startServer(answer, { encryption = NOT_SUPPORTED, certificate = undefined } = {}) {
  const logins = [];
  const server = createServer((socket) => {
    let secure;
    let handshaking = true;
    // The handshake travels inside packets, and then the packets inside TLS.
    const wire = new Duplex({
      read() {},
      write: (bytes, _, done) => socket.write(handshaking ? packet(PRELOGIN, bytes) : bytes, done),
    });
    function logIn(stream, way) {
      logins.push(way);
      stream.write(packet(ANSWER, answer));
    }
    socket.on("error", () => {});
    socket.on("data", (bytes) => {
      handshaking = bytes[0] === PRELOGIN;
      if (secure) return wire.push(handshaking ? bytes.subarray(8) : bytes);
      if (!handshaking) return logIn(socket, "plain");
      socket.write(packet(ANSWER, greeting(certificate ? ON : encryption)));
      secure = certificate && new TLSSocket(wire, { isServer: true, cert: certificate.cert, key: certificate.key });
      secure?.on("error", () => {}).once("data", () => logIn(secure, "tls"));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { port: server.address().port, logins };
}

function failureAt({ port }, more) {
  const settings = { host: "127.0.0.1", port, username: "ann", password: "se cret", ...more };
  const source = sqlserver.openSource({ name: "db", connection: { settings }, config: { table: "t" } });
  return source.read(readOptions).catch((error) => error);
}

/** The error of a read from a server that answers every login with these errors. */
const refusedWith = async (...errors) => failureAt(await startServer(refusal(...errors)), { encrypt: false });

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

test.each([
  [NOT_SUPPORTED, {}],
  [OFF, {}],
  [NOT_SUPPORTED, { encrypt: true, trustServerCertificate: true }],
])("no login goes to a server that answers %i about encryption, with %j", async (encryption, settings) => {
  const server = await startServer(refusal(LOGIN_FAILED), { encryption });
  expect(await failureAt(server, settings)).toMatchObject({
    transient: false,
    message: expect.stringMatching(/can't encrypt the connection, so no login was sent.*Encrypt=false/),
  });
  expect(server.logins).toEqual([]);
});

describe.skipIf(!hasOpenssl)(`a redirect${WITH_OPENSSL}`, () => {
  /** Logs in at a gateway that redirects to `target`, whose certificate is for `named`. Every name leads to loopback. */
  async function redirected(keywords, target, named) {
    const directory = mkdtempSync(join(tmpdir(), "rowtrail-test-"));
    onTestFinished(() => rmSync(directory, { recursive: true }));
    const first = makeCertificate(directory, "gateway", "DNS:*.database.test");
    const second = named && makeCertificate(directory, "node", `DNS:${named}`);
    const node = await startServer(refusal(LOGIN_FAILED), { certificate: second });
    const gateway = await startServer(redirect(target, node.port), { certificate: first });
    const server = serverOf({ connection_string: `Server=erp.database.test,${gateway.port};User ID=ann;${keywords}` });
    const ports = [gateway.port, node.port];
    Object.assign(server.config.options, {
      cryptoCredentialsDetails: { ca: [first.cert, ...(second ? [second.cert] : [])] },
      async connector() {
        const socket = connect(ports.shift(), "127.0.0.1");
        await once(socket, "connect");
        return socket;
      },
    });
    const failure = await createPool(server, { requestTimeout: 0 }).pool.connect().catch(explain);
    expect(gateway.logins).toEqual(["tls"]);
    return { logins: node.logins, message: failure.message };
  }

  const [WILDCARD, NODE] = ["HostNameInCertificate=*.database.test", "a1.tr7.worker.database.test"];

  test.each([WILDCARD, ""])("is followed to a deeper name with its own certificate, with %j", async (keywords) => {
    expect(await redirected(keywords, NODE, "*.tr7.worker.database.test")).toEqual({
      logins: ["tls"],
      message: expect.stringContaining("Login failed"),
    });
  });

  test.each([
    [NODE, "*.tr8.worker.database.test", /certificate can't be verified/],
    ["a1.elsewhere.test", "a1.elsewhere.test", /certificate can't be verified/],
    [NODE, undefined, /no login was sent/],
  ])("to %s with a certificate for %s gets no login", async (target, named, message) => {
    expect(await redirected(WILDCARD, target, named)).toEqual({ logins: [], message: expect.stringMatching(message) });
  });
});
