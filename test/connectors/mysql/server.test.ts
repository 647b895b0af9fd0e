// A server of this file's own, whose settings are all as awkward as they can be.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { openClient } from "../../../src/connectors/mysql/client.js";
import { mysqlServerOf } from "../../../src/connectors/mysql/connection.js";
import { transactionsIn } from "../../../src/connectors/mysql/position.js";
import { hasOpenssl, makeCertificate, WITH_OPENSSL } from "../../support/certificates.js";
import { hasMariadbPrograms, startMariadb } from "../../support/mariadb-server.js";
import { createMysqlDatabase } from "../../support/mysql.js";
import { MYSQL, readOptions, rows, rowsOf, signal, suiteDatabase } from "../database/harness.js";

const title = `a MariaDB with unusual settings${hasMariadbPrograms ? WITH_OPENSSL : " (skipped: install MariaDB)"}`;

describe.skipIf(!hasMariadbPrograms || !hasOpenssl)(title, () => {
  let [folder, server, own, other] = [];
  afterAll(() => {
    server?.stop();
    rmSync(folder, { recursive: true });
  });
  const db = suiteDatabase({
    ...MYSQL,
    async open() {
      folder = mkdtempSync(join(tmpdir(), "rowtrail-tls-"));
      [own, other] = ["own", "other"].map((name) => makeCertificate(folder, name, "DNS:localhost"));
      const settings = [
        `--ssl-cert=${own.certFile}`,
        `--ssl-key=${own.keyFile}`,
        "--sql-mode=ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,EMPTY_STRING_IS_NULL,NO_ZERO_DATE",
        "--max-allowed-packet=64K",
        "--default-storage-engine=MyISAM",
        "--log-bin",
        "--binlog-format=STATEMENT",
        "--local-infile=1",
        "--character-set-server=latin1",
        "--skip-character-set-client-handshake",
        "--max-error-count=0",
      ];
      server = await startMariadb(settings, { TZ: "CET-1CEST,M3.5.0,M10.5.0/3" });
      const database = await createMysqlDatabase(server.url);
      await database.run("SET GLOBAL sql_select_limit = 1, sql_safe_updates = 1; SET default_storage_engine = InnoDB");
      return database;
    },
  });

  test("certificates are checked as sslmode says", async () => {
    const query =
      "SELECT VARIABLE_VALUE <> ' ' AS yes FROM information_schema.SESSION_STATUS WHERE VARIABLE_NAME = 'SSL_CIPHER'";
    async function encrypts(parameters, host = "127.0.0.1") {
      const url = `${db.url.replace("127.0.0.1", host)}?${parameters}`;
      return (await rowsOf(await db.source({ query }, url).read(readOptions))).join();
    }
    expect([await encrypts(""), await encrypts("sslmode=require"), await encrypts("sslmode=disable")]).toEqual([
      "1",
      "1",
      "0",
    ]);
    expect(await encrypts(`ssl_ca=${own.certFile}`)).toBe("1");
    expect(await encrypts(`ssl_ca=${own.certFile}&sslmode=verify-full`, "localhost")).toBe("1");
    const refusal = (advice) => ({ transient: false, message: expect.stringContaining(advice) });
    await expect(encrypts(`ssl_ca=${own.certFile}&sslmode=verify-full`)).rejects.toMatchObject(
      refusal("Connect by a name"),
    );
    await expect(encrypts(`ssl_ca=${other.certFile}`)).rejects.toMatchObject(refusal("ssl_ca=FILE"));
    await expect(encrypts("sslmode=verify-ca", "localhost")).rejects.toMatchObject(refusal("ssl_ca=FILE"));
    await expect(encrypts(`ssl_ca=${folder}/missing`)).rejects.toMatchObject(refusal("Check the paths"));
  });

  test("its modes alter no value and drop no row, and a query is read as its users write it", async () => {
    await db.run("CREATE TABLE plain (id int PRIMARY KEY, code char(4), note varchar(9), day date)");
    const upserts = rows("1,a,,0000-00-00 2,b,\\'\\,2024-01-01 3,c,x,2024-01-01");
    await db.deliver("plain", "id:integer code note day", { upserts });
    await db.deliver("plain", "id:integer", { deletes: rows("3") });
    expect(await db.read("plain")).toEqual(upserts.slice(0, 2));
    expect(await db.read({ query: `SELECT "note" FROM plain WHERE id = 2` })).toEqual([["\\'\\"]]);
  });

  test("the two moments of an hour that comes twice are two keys, and marks and queries keep the server's zone", async () => {
    await db.run("CREATE TABLE ticks (id timestamp PRIMARY KEY, gone datetime)");
    const [summer, winter] = ["2024-10-27T00:30:00+00:00", "2024-10-27T01:30:00+00:00"];
    const config = { table: "ticks", soft_delete: true, deleted_field: "gone", deleted_value: "NOW()" };
    const { witness } = await db.inspect(config);
    const after = await db.deliver(config, "id:timestamptz", {
      upserts: [["2024-10-27T02:30:00+02:00"], [winter]],
      witness,
    });
    expect(await db.inspect(config, after)).toEqual({ witness: after });
    await db.deliver(config, "id:timestamptz", { deletes: [[winter]] });
    const query = "SELECT id, HOUR(id) AS hour, gone > NOW() - INTERVAL 9 MINUTE AS lately FROM ticks";
    for (const each of [query, `${query} ORDER BY id`])
      expect(await db.read({ query: each })).toEqual(rows(`${summer},2,- ${winter},2,1`));
  });

  test("statements stay within max_allowed_packet, and what can't is refused", async () => {
    const upserts = Array.from({ length: 9 }, (_, id) => [String(id), "é".repeat(20_000)]);
    const witness = await db.deliver("large", "id:integer text", { upserts });
    expect(await db.read("large")).toEqual(upserts);
    await db.run("UPDATE large SET text = CONCAT(text, 'x') WHERE id = 1");
    expect((await db.inspect("large", witness)).difference).toBeDefined();
    const tooLarge = db.deliver("large", "id:integer text", { upserts: [["7", "x".repeat(70_000)]] });
    await expect(tooLarge).rejects.toThrow(/the row id="7" takes \d+ bytes.*SET GLOBAL max_allowed_packet = 131072/);
    await expect(db.read({ query: "SELECT CONCAT(text, text) AS twice FROM large" })).rejects.toThrow(
      "cut a value short",
    );
    const document = {
      uuid: randomUUID(),
      name: "n",
      date: "2026-01-05T09:30:00.000000",
      version: "1",
      updates: [],
      deletes: [],
      stats: {},
    };
    const written = db.diffs("diffs").write({ ...document, inserts: upserts }, { signal });
    await expect(written).rejects.toThrow("the diff document takes");
  });

  test("text is stored as it is meant, whatever character set the server gives a login", async () => {
    await db.deliver("accents", "id", { upserts: [["é😀"]] });
    expect(await db.run("SELECT HEX(id) FROM accents")).toEqual([["C3A9F09F9880"]]);
    expect(await db.read({ query: "SELECT _utf8mb4 X'C3A9F09F9880' AS id" })).toEqual([["é😀"]]);
  });

  test("a query that the server stops early fails", async () => {
    const query = "WITH RECURSIVE c AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM c WHERE n < 2000) SELECT n FROM c";
    await expect(db.read({ query })).rejects.toThrow(/stopped the query early.*max_recursive_iterations/);
  });

  test("a read and a moment say how far the server had come", async () => {
    async function orderOf(source) {
      const read = await source.read(readOptions);
      await rowsOf(read);
      return BigInt(read.facts().position.order);
    }
    await db.run("CREATE TABLE moving (id int)");
    const before = await orderOf(db.source("moving"));
    const moment = await db.moment({ wanted: ({ name }) => name === "moving", signal });
    await db.run("INSERT INTO moving VALUES (1)");
    const orders = [await orderOf(moment.source({ table: "moving" })), await orderOf(db.source("moving"))];
    await moment.close();
    expect(orders).toEqual([before, before + 1n]);
    const uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
    expect(["0-1-7,2-9-5", `${uuid}:1-7:9,\n${uuid}:tag:4-5`].map(transactionsIn)).toEqual([12n, 10n]);
  });

  test("no session offers this machine's files", async () => {
    await db.run("CREATE TABLE copied (line text)");
    const client = await openClient(mysqlServerOf({ connection_string: db.url }), "write");
    const loading = client.ask(`LOAD DATA LOCAL INFILE '${own.certFile}' INTO TABLE copied`);
    await expect(loading).rejects.toThrow("disabled the local infile capability");
    await client.close();
  });
});
