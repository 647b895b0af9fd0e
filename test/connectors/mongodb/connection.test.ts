import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MongoClient } from "mongodb";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { mongodb } from "../../../src/connectors/mongodb/index.js";
import { hasOpenssl, makeCertificate } from "../../support/certificates.js";
import { hasMongod, startMongod } from "../../support/mongodb.js";
import { columnsOf, readOptions, rowsOf, signal } from "../database/harness.js";

const PASSWORD = "hunter2@/hunter2";
const available = hasOpenssl && hasMongod();

test.each([
  [{ connection_string: "postgres://db/x", database: "x" }, "Write it as mongodb://"],
  [{ connection_string: "mongodb://db" }, "Give database"],
  [{ database: "x" }, "Give connection_string"],
])("the settings %j are refused", (settings, advice) => {
  expect(mongodb.connection.safeParse({ settings }).error.message).toContain(advice);
});

describe.skipIf(!available)(`logins and TLS${available ? "" : " (skipped: install openssl and mongod)"}`, () => {
  let [directory, server] = [];
  beforeAll(async () => {
    directory = mkdtempSync(join(tmpdir(), "rowtrail-test-"));
    const { cert, key, certFile } = makeCertificate(directory, "db", "IP:127.0.0.1");
    writeFileSync(join(directory, "db.pem"), Buffer.concat([cert, key]));
    const tls = [
      "--tlsMode",
      "preferTLS",
      "--tlsCertificateKeyFile",
      join(directory, "db.pem"),
      "--tlsCAFile",
      certFile,
    ];
    server = await startMongod(["--auth", ...tls, "--tlsAllowConnectionsWithoutCertificates"]);
    const first = await MongoClient.connect(server.url);
    await first.db("admin").command({ createUser: "root", pwd: PASSWORD, roles: ["root"] });
    await first.close();
    const root = await MongoClient.connect(server.url, { auth: { username: "root", password: PASSWORD } });
    await root.db("shop").command({ createUser: "ann", pwd: PASSWORD, roles: ["read"] });
    await root.db("shop").collection("trees").insertOne({ _id: 1 });
    await root.close();
  });
  afterAll(async () => {
    await server?.stop();
    rmSync(directory, { recursive: true });
  });

  const endpoint = (settings) => ({ name: "db", connection: { settings }, config: { collection: "trees" }, directory });
  const read = async (settings) => rowsOf(await mongodb.openSource(endpoint(settings)).read(readOptions));
  const url = (query, password = PASSWORD) => ({
    connection_string: `mongodb://ann:${encodeURIComponent(password)}@127.0.0.1:${server.port}/shop?${query}`,
  });
  const parts = (username) => ({
    host: "127.0.0.1",
    port: String(server.port),
    username,
    password: PASSWORD,
    database: "shop",
  });

  test("a user of admin or of the database logs in with host and port", async () => {
    expect([await read(parts("root")), await read(parts("ann"))]).toEqual([[["1"]], [["1"]]]);
  });

  test("the certificate is checked, against a file beside the configuration", async () => {
    expect(await read(url("tlsCAFile=db.crt"))).toEqual([["1"]]);
    await expect(read(url("tls=true&serverSelectionTimeoutMS=2000"))).rejects.toMatchObject({
      transient: false,
      message: expect.stringMatching(/isn't trusted.*tlsCAFile/),
    });
    await expect(read(url("tlsCAFile=none.crt"))).rejects.toThrow(/none\.crt.*Check tlsCAFile/);
  });

  test("a refused login and a bad parameter say what to check, and not the password", async () => {
    for (const [settings, advice] of [
      [url("", "hunter2-wrong"), "Check the user, password"],
      [url("nope=1"), "Check the connection's settings"],
      [{ ...parts(), username: undefined }, "Log in as a user"],
    ]) {
      const error = await read(settings).catch((thrown) => thrown);
      expect(error).toMatchObject({ transient: false, message: expect.stringContaining(advice) });
      expect(error.message).not.toContain("hunter2");
    }
  });

  test("check gives the role to grant", async () => {
    const shape = { columns: columnsOf("_id:integer"), key: ["_id"], owned: false };
    const check = (settings) => mongodb.openDestination(endpoint(settings)).check(shape, signal);
    await expect(check(parts("ann"))).rejects.toThrow(
      /may not insert, update, remove.*grantRolesToUser\("ann", \[\{role: "readWrite"/,
    );
    expect(await check(parts("root"))).toEqual([]);
  });
});
