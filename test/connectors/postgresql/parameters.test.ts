import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TLSSocket } from "node:tls";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { TIMING } from "../../../src/connectors/index.js";
import { openStore } from "../../../src/store/index.js";
import { openJobsPool } from "../../../src/worker/index.js";
import { hasOpenssl, makeCertificate, WITH_OPENSSL } from "../../support/certificates.js";
import { hasPostgres } from "../../support/postgres.js";
import { silentProxyTo } from "../../support/silent-proxy.js";
import { POSTGRES, readOptions, rows, rowsOf, suiteDatabase } from "../database/harness.js";

const SSL_REQUEST = 80_877_103;

function refusal(message) {
  const fields = Buffer.from(`SFATAL\0C28000\0M${message}\0\0`);
  const header = Buffer.from("E\0\0\0\0");
  header.writeInt32BE(fields.length + 4, 1);
  return Buffer.concat([header, fields]);
}

describe.skipIf(!hasPostgres)("Postgres connection parameters", () => {
  const db = suiteDatabase(POSTGRES);
  const directory = mkdtempSync(join(tmpdir(), "rowtrail-test-"));
  beforeEach(() => void vi.stubEnv("HOME", directory));
  afterEach(() => void vi.unstubAllEnvs());
  afterAll(() => rmSync(directory, { recursive: true }));

  const urlWith = (query, url = db.url) => `${url.split("?")[0]}?${query}`;
  const ask = async (query, url) => rowsOf(await db.source({ query }, url).read(readOptions));

  test.each([
    "target_session_attrs=any",
    "target_session_attrs=read-write&load_balance_hosts=random&connect_timeout=20",
    "target_session_attrs=prefer-standby",
    "keepalives=1&keepalives_interval=5&keepalives_count=2&tcp_user_timeout=0&fallback_application_name=x",
    "client_encoding=LATIN1&gssencmode=disable&sslcompression=0&sslsni=1&sslmode=",
    "connection_limit=5&pool_timeout=2&pgbouncer=true&schema=public",
  ])("%s connects, to a source and to the store", async (query) => {
    expect(await ask("select 'å€' as text", urlWith(query))).toEqual([["å€"]]);
    const store = await openStore({ databaseUrl: urlWith(query), directory });
    onTestFinished(store.close);
    expect([...(await store.sql`select chr(8364)`.values())]).toEqual([["€"]]);
  });

  test.each([
    ["sslmode=verify_full", /sslmode must be one of disable, allow/],
    ["gssencmode=require", /gssencmode must be one of/],
    ["service=erp", /service isn't supported/],
    ["sslmoed=require", /"sslmoed"\. Correct (the connection string|DATABASE_URL)/],
    ["target_session_attrs=standby", /isn't a standby server/],
    ["sslmode=require&sslrootcert=absent.crt", /absent\.crt/],
  ])("%s is refused with its cause", async (query, message) => {
    await expect(ask("select 1", urlWith(query))).rejects.toThrow(message);
    await expect(openStore({ databaseUrl: urlWith(query), directory })).rejects.toThrow(message);
  });

  test("a server that only reads isn't read-write", async () => {
    const readOnly = "options=-c%20default_transaction_read_only%3Don&target_session_attrs";
    await expect(ask("select 1 as n", urlWith(`${readOnly}=read-write`))).rejects.toThrow(/isn't a read-write server/);
    expect(await ask("select 1 as n", urlWith(`${readOnly}=read-only`))).toEqual([["1"]]);
  });

  test.each([
    ["schema=Sales", "Sales"],
    ["currentSchema=absent,jdbc", "jdbc"],
    ["search_path=plain", "plain"],
    ["options=-c%20search_path%3Dopted", "opted"],
  ])("%s is the search path, for reading and writing", async (query, schema) => {
    await db.run(`create schema "${schema}"; create table "${schema}".orders as select 1 as id, '${schema}' as name`);
    const url = urlWith(query);
    expect(await rowsOf(await db.source("orders", url).read(readOptions))).toEqual([["1", schema]]);
    await db.deliver("made", "id:integer", { upserts: rows("7"), url });
    expect(await db.run(`select id::int from "${schema}".made`)).toEqual([[7]]);
  });

  test("the same name in another schema is another table", () => {
    const identity = (query) => db.destination("orders", urlWith(query)).identity;
    expect(identity("schema=sales")).not.toBe(identity("schema=reports"));
    expect(identity("schema=public")).toBe(identity(""));
  });

  test("the string's limit on locks wins over the server's, and that over ours", async () => {
    const limit = async (query) => (await ask("select current_setting('lock_timeout') as t", urlWith(query)))[0][0];
    const servers = "options=-c%20lock_timeout%3D5s";
    expect([await limit(""), await limit(servers), await limit(`${servers}&lock_timeout=0`)]).toEqual([
      "1min",
      "5s",
      "0",
    ]);
  });

  describe.skipIf(!hasOpenssl)(`sslmode${WITH_OPENSSL}`, () => {
    const certificates = {};
    beforeAll(() => {
      certificates.ours = makeCertificate(directory, "ours", "DNS:db.test");
      certificates.other = makeCertificate(directory, "other", "DNS:other.test");
      certificates.client = makeCertificate(directory, "client", "DNS:client.test", "open-sesame");
    });

    /** Stands in front of the database as a server that takes `tls`, `plain` or `both`, and notes how each login came. */
    async function startFront(takes) {
      const logins = new Set();
      const sockets = [];
      function passOn(socket, startup, way) {
        if (takes === "tls" && way === "plain") return socket.end(refusal("no pg_hba.conf entry, no encryption"));
        logins.add(way);
        const upstream = connect({ port: db.port, host: db.host, noDelay: true }).on("error", () => {});
        sockets.push(upstream);
        upstream.write(startup);
        socket.pipe(upstream).pipe(socket);
      }
      const server = createServer({ noDelay: true }, (socket) => {
        sockets.push(socket.on("error", () => {}));
        socket.once("data", (first) => {
          if (first.readInt32BE(4) !== SSL_REQUEST) return passOn(socket, first, "plain");
          socket.write(takes === "plain" ? "N" : "S");
          if (takes === "plain") return socket.once("data", (startup) => passOn(socket, startup, "plain"));
          const { cert, key } = certificates.ours;
          const secure = new TLSSocket(socket, { isServer: true, cert, key, requestCert: true }).on("error", () => {});
          secure.once("data", (startup) =>
            passOn(secure, startup, secure.getPeerCertificate().subject ? "certified" : "tls"),
          );
        });
      });
      await once(server.listen(0, "127.0.0.1"), "listening");
      onTestFinished(() => {
        for (const socket of sockets) socket.destroy();
        server.close();
      });
      return { url: db.through(server.address().port), logins };
    }

    const withFiles = (query) =>
      query.replace(/=(\w+\.(crt|key))/g, (_, file) => `=${encodeURIComponent(join(directory, file))}`);

    async function connectAll(url) {
      expect(await ask("select 1 as n", url)).toEqual([["1"]]);
      const store = await openStore({ databaseUrl: url, directory });
      const queue = await openJobsPool(store);
      await queue.query("select").finally(() => Promise.all([queue.end(), store.close()]));
    }

    test.each([
      ["", "both", "tls"],
      ["", "plain", "plain"],
      ["sslmode=disable", "both", "plain"],
      ["sslmode=allow", "both", "plain"],
      ["sslmode=allow", "tls", "tls"],
      ["sslmode=require", "both", "tls"],
      ["sslmode=prefer&sslrootcert=ours.crt", "both", "tls"],
      ["sslmode=prefer&sslrootcert=ours.crt", "plain", "plain"],
      ["sslmode=prefer&sslrootcert=other.crt", "both", "plain"],
      ["sslmode=prefer&sslrootcert=absent.crt", "both", "tls"],
      ["sslmode=verify-ca&sslrootcert=ours.crt", "both", "tls"],
      ["sslmode=verify-full&sslrootcert=ours.crt&host=db.test:PORT&hostaddr=127.0.0.1", "both", "tls"],
      ["sslcert=client.crt&sslkey=client.key&sslpassword=open-sesame", "both", "certified"],
    ])("%j to a server that takes %s: the source, the store and its queue all log in %s", async (query, takes, way) => {
      const { url, logins } = await startFront(takes);
      await connectAll(urlWith(withFiles(query).replace("PORT", new URL(url).port), url));
      expect([...logins]).toEqual([way]);
    });

    test.each([
      ["sslmode=require", "plain", /sslmode/],
      ["sslrootcert=ours.crt", "plain", /sslmode/],
      ["sslmode=require&sslrootcert=other.crt", "both", /self.signed/],
      ["sslmode=prefer&sslrootcert=other.crt", "tls", /self.signed/],
      ["sslmode=verify-ca", "both", /self.signed/],
      ["sslmode=verify-full&sslrootcert=ours.crt", "both", /does not match/],
      ["sslmode=disable", "tls", /no encryption/],
    ])("%j to a server that takes %s sends no login", async (query, takes, message) => {
      const front = await startFront(takes);
      const url = urlWith(withFiles(query), front.url);
      const refused = { transient: false, message: expect.stringMatching(message) };
      await expect(ask("select 1", url)).rejects.toMatchObject(refused);
      await expect(openStore({ databaseUrl: url, directory })).rejects.toMatchObject(refused);
      expect([...front.logins]).toEqual([]);
    });

    test("libpq's variables and its folder count, where the string is silent", async () => {
      const { url, logins } = await startFront("both");
      vi.stubEnv("PGSSLMODE", "verify-ca");
      vi.stubEnv("PGTARGETSESSIONATTRS", "any");
      await expect(ask("select 1", urlWith("", url))).rejects.toThrow(/self.signed/);
      mkdirSync(join(directory, ".postgresql"));
      onTestFinished(() => rmSync(join(directory, ".postgresql"), { recursive: true }));
      writeFileSync(join(directory, ".postgresql/root.crt"), certificates.ours.cert);
      await connectAll(urlWith("", url));
      expect([...logins]).toEqual(["tls"]);
      vi.stubEnv("PGSSLROOTCERT", certificates.other.certFile);
      await expect(ask("select 1", urlWith("", url))).rejects.toThrow(/self.signed/);
    });

    test("silence is noticed under TLS too, and a slow answer isn't taken for it", async () => {
      const usual = { ...TIMING };
      onTestFinished(() => void Object.assign(TIMING, usual));
      TIMING.secondMs = 60;
      const front = await startFront("tls");
      const proxy = await silentProxyTo(front.url);
      onTestFinished(proxy.close);
      const slow = ask("select 'done' as state from pg_sleep(2.5)", urlWith("", front.url));
      const opened = await db.source({ query: "select 1 as n" }, urlWith("", proxy.url)).read(readOptions);
      proxy.silenceOpen();
      await expect(rowsOf(opened)).rejects.toThrow(/no answer from/);
      expect(await slow).toEqual([["done"]]);
    });
  });
});
