import { afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openMoment, sameDatabase, sharingConnections } from "../../../src/connectors/index.js";
import { freeze } from "../../../src/connectors/sqlserver/moment.js";
import { hasPgBouncer, startPgBouncer } from "../../support/pgbouncer.js";
import { hasPostgres } from "../../support/postgres.js";
import {
  onEachDatabase,
  POSTGRES,
  readOptions,
  rows,
  rowsOf,
  signal,
  sorted,
  startRelay,
  suiteDatabase,
} from "./harness.js";

const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((moment) => moment.close())));

/** The tables whose names start with `prefix`. */
async function momentOf(db, prefix, url = db.url, more = {}) {
  const endpoint = { ...db.endpoint({}, url), type: db.pick("Postgresql", "Sqlserver", "Mysql") };
  const moment = await openMoment(endpoint, { wanted: ({ name }) => name.startsWith(prefix), signal, ...more });
  opened.push(moment);
  const open = (table) => moment.source({ table }).read(readOptions);
  return { ...moment, open, read: async (table) => sorted(await rowsOf(await open(table))) };
}

const namesIn = ({ tables }) => tables.map(({ schema, name }) => `${schema}.${name}`);

onEachDatabase("a moment", (db) => {
  const allow = `IF (SELECT snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()) = 0
    EXEC ('ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON')`;
  beforeAll(() => db.run(db.pick("SELECT", allow, "DO 0")));

  test("every read sees it, however many there are and whatever is written meanwhile", async () => {
    const names = ["a1", "a2", "a3", "a4", "a5", "a6"];
    await db.run(names.map((name) => `CREATE TABLE ${name} (id int PRIMARY KEY, n int)`).join(";"));
    await db.run(names.map((name) => `INSERT INTO ${name} VALUES (1, 1), (2, 2)`).join(";"));
    const moment = await momentOf(db, "a");
    await db.run(
      names
        .map((name) => `DELETE FROM ${name} WHERE id = 1; UPDATE ${name} SET n = 9; INSERT INTO ${name} VALUES (3, 3)`)
        .join(";"),
    );
    expect(await Promise.all(names.map(moment.read))).toEqual(names.map(() => rows("1,1 2,2")));
    expect(await (await momentOf(db, "a")).read("a1")).toEqual(rows("2,9 3,3"));
  });

  test("a read is like one of the table alone", async () => {
    await db.run(
      `CREATE TABLE b (id int PRIMARY KEY, price decimal(8,2), code char(4), at ${db.pick("timestamptz", "datetimeoffset", "timestamp NULL")})`,
    );
    await db.run(`INSERT INTO b VALUES (1, 1.50, 'ab', '2024-01-02 03:04:05${db.pick(" +02:00", " +02:00", "")}')`);
    const [shared, alone] = [await (await momentOf(db, "b")).open("b"), await db.source("b").read(readOptions)];
    expect(await rowsOf(shared)).toEqual(await rowsOf(alone));
    for (const part of ["place", "columns", "primaryKey", "decoder"]) expect(shared[part]).toEqual(alone[part]);
    expect(shared.facts().mayMiss).toBeFalsy();
    expect(shared.facts().position?.lineage).toBe(alone.facts().position?.lineage);
  });

  // MySQL has no schemas, included columns or partial indexes, and so a test of its own.
  test.runIf(db.pick(true, true, false))("it gives keys, indexes, checks and foreign keys", async () => {
    await db.run("CREATE SCHEMA sales");
    await db.run(
      `CREATE TABLE sales."c.Parent" ("Id" int PRIMARY KEY, n int CONSTRAINT positive CHECK (n > 0), code int CONSTRAINT once UNIQUE)`,
    );
    await db.run(`CREATE TABLE c_child (a int, b int, parent int, PRIMARY KEY (b, a),
      CONSTRAINT to_parent FOREIGN KEY (parent) REFERENCES sales."c.Parent" ("Id") ON DELETE CASCADE)`);
    await db.run("CREATE INDEX by_parent ON c_child (parent DESC, a) INCLUDE (b)");
    await db.run("CREATE TABLE c_unique (a int NOT NULL, b int NOT NULL, c int UNIQUE, UNIQUE (a, b), UNIQUE (b))");
    await db.run(
      "CREATE TABLE c_none (a int NOT NULL, b int UNIQUE); CREATE UNIQUE INDEX partly ON c_none (a) WHERE a > 5",
    );
    await db.run("CREATE VIEW c_view AS SELECT a FROM c_child");
    const moment = await momentOf(db, "c");
    const home = db.pick("public", "dbo");
    expect(moment.defaultSchema).toBe(home);
    expect(namesIn(moment)).toEqual([`${home}.c_child`, `${home}.c_none`, `${home}.c_unique`, "sales.c.Parent"]);
    expect(moment.tables.map(({ key }) => key)).toEqual([["b", "a"], null, ["b"], ["Id"]]);
    const [child, , , parent] = moment.tables;
    expect(child).toMatchObject({
      system: db.pick("postgresql", "sqlserver"),
      notNull: ["a", "b"],
      indexes: [
        {
          unique: false,
          included: ["b"],
          columns: [
            { name: "parent", descending: true },
            { name: "a", descending: false },
          ],
        },
      ],
      foreignKeys: [
        {
          name: "to_parent",
          columns: ["parent"],
          parent: { schema: "sales", name: "c.Parent" },
          parentColumns: ["Id"],
          onDelete: "CASCADE",
          onUpdate: "NO ACTION",
          deferrable: "no",
          valid: true,
        },
      ],
    });
    expect(parent.indexes).toMatchObject([
      { name: "once", unique: true, constraint: true, columns: [{ name: "code" }] },
    ]);
    expect(parent.checks).toEqual([{ name: "positive", expression: expect.stringMatching(/n\]? ?> ?\(?0/) }]);
    expect(await moment.read('sales."c.Parent"')).toEqual([]);
  });

  test("a read that is given up spoils no other, and never seems complete", async () => {
    await db.run(`CREATE TABLE d (id int PRIMARY KEY, pad varchar(200))`);
    await db.run(
      "CREATE TABLE digits (n int); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)",
    );
    await db.run(
      `INSERT INTO d SELECT a.n + 10 * b.n + 100 * c.n + 1000 * e.n, '${"x".repeat(200)}' FROM digits a, digits b, digits c, digits e`,
    );
    const moment = await momentOf(db, "d");
    await db.run("DELETE FROM digits");
    for (let turn = 0; turn <= moment.width; turn++) {
      const read = await moment.open("d");
      const batches = read.batches[Symbol.asyncIterator]();
      await batches.next();
      await read.close();
      await expect(batches.next()).rejects.toThrow("the read was closed");
    }
    expect(await moment.read("digits")).toHaveLength(10);
  });

  test("once its connections are lost, a read fails instead of seeing a later state", async () => {
    await db.run("CREATE TABLE e (id int PRIMARY KEY)");
    const relay = await startRelay(db);
    const moment = await momentOf(db, "e", relay.url);
    relay.cut();
    for (const _ of [1, 2]) await expect(moment.read("e")).rejects.toMatchObject({ transient: true });
    relay.stop();
  });

  test("a database is told from another on its server", async () => {
    const at = (name, url) => ({ ...db.endpoint({}, url), name, type: db.pick("Postgresql", "Sqlserver", "Mysql") });
    const other = db.pick(process.env.TEST_DATABASE_URL, process.env.TEST_MSSQL_URL, process.env.TEST_MYSQL_URL);
    const answers = await sharingConnections(async () => [
      await sameDatabase(at("a", db.url), at("b", db.url), signal),
      await sameDatabase(at("a", db.url), at("c", other), signal),
    ]);
    expect(answers).toEqual([true, false]);
  });

  test("shared connections give each call the present state", async () => {
    await db.run("CREATE TABLE f (id int PRIMARY KEY)");
    const backend = `SELECT ${db.pick("pg_backend_pid()", "@@SPID", "CONNECTION_ID()")} AS pid, COUNT(*) AS n FROM f`;
    const seen = await sharingConnections(async () => {
      const [first] = await db.read({ query: backend });
      await db.run("INSERT INTO f VALUES (1); ALTER TABLE f ADD n int");
      await db.destination("f").describe(signal);
      expect((await db.inspect("f")).witness.rows).toBe(1);
      const [second] = await db.read({ query: backend });
      await expect(db.read("missing")).rejects.toThrow("no such table");
      expect(await db.readOurs("f")).toEqual(rows("1,-"));
      return [first, second];
    });
    expect(seen[1]).toEqual([seen[0][0], "1"]);
  });
});

// Babelfish always allows snapshots and shows every table, so a stand-in gives SQL Server's answers.
test.each([
  [false, "1", "Run ALTER DATABASE [shop] SET ALLOW_SNAPSHOT_ISOLATION ON."],
  [true, "0", "Run GRANT VIEW DEFINITION TO [sync]."],
])(
  "SQL Server without snapshots or a view of the catalog is refused (%s, %s)",
  async (allowsSnapshots, seesAll, advice) => {
    const client = { allowsSnapshots, run: async () => [["dbo", "[sync]", "[shop]", seesAll]] };
    await expect(freeze(client, {}, () => true)).rejects.toThrow(advice);
  },
);

describe.skipIf(!hasPostgres)("a moment of Postgres", () => {
  const db = suiteDatabase(POSTGRES);
  const sessions = async () =>
    Number(
      (
        await db.run(
          "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'rowtrail'",
        )
      )[0][0],
    );
  const waiting = () =>
    expect
      .poll(() =>
        db.run("SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"),
      )
      .toHaveLength(1);

  test("reads go on side by side, on a few connections", async () => {
    await db.run("CREATE TABLE a (id int); INSERT INTO a VALUES (1)");
    const moment = await momentOf(db, "a");
    await db.run("DELETE FROM a");
    const reads = await Promise.all(Array.from({ length: moment.width }, () => moment.open("a")));
    const later = Array.from({ length: 4 }, () => moment.read("a"));
    expect(await Promise.all([...reads.map(rowsOf), ...later])).toEqual(Array(8).fill([["1"]]));
    expect(await sessions()).toBe(4);
    await moment.close();
    await expect.poll(sessions).toBe(0);
  });

  test("a TRUNCATE waits for it, and keeps no read waiting", async () => {
    await db.run("CREATE TABLE b (id int); INSERT INTO b VALUES (1)");
    const aborter = new AbortController();
    const moment = await momentOf(db, "b", db.url, { signal: aborter.signal });
    const truncated = db.run("TRUNCATE b");
    await waiting();
    expect(await Promise.all([1, 2, 3].map(() => moment.read("b")))).toEqual(Array(3).fill([["1"]]));
    aborter.abort();
    await truncated;
  });

  test.each([
    ["refilled", "c1", "TRUNCATE c1; INSERT INTO c1 VALUES (2)", { c1: [["2"]] }],
    ["replaced by another", "c2", "DROP TABLE c2; CREATE TABLE c2_new AS SELECT 3", { c2_new: [["3"]] }],
  ])(
    "a table that is %s while it waits for the lock is seen as it is afterwards",
    async (_how, name, change, after) => {
      await db.run(`CREATE TABLE ${name} (id int); INSERT INTO ${name} VALUES (1)`);
      const writer = await db.sql.reserve();
      await writer.unsafe(`BEGIN; ${change}`);
      const opening = momentOf(db, name);
      await waiting();
      await writer.unsafe("COMMIT");
      writer.release();
      const moment = await opening;
      expect(moment.tables.map((table) => table.name)).toEqual(Object.keys(after));
      expect(await moment.read(moment.tables[0].name)).toEqual(Object.values(after)[0]);
    },
  );

  test("partitions count as their parent, as they were", async () => {
    await db.run(`CREATE TABLE d (id int PRIMARY KEY) PARTITION BY RANGE (id);
      CREATE TABLE d_low PARTITION OF d FOR VALUES FROM (0) TO (10); INSERT INTO d VALUES (1);
      CREATE TABLE d_ref (d int REFERENCES d); CREATE TABLE late (id int NOT NULL); INSERT INTO late VALUES (11);
      CREATE TABLE d_old (id int PRIMARY KEY); CREATE TABLE d_old_1 (CHECK (id < 10)) INHERITS (d_old);
      INSERT INTO d_old_1 VALUES (1), (1);
      CREATE TABLE d_city (id int); CREATE TABLE d_capital (land text) INHERITS (d_city); INSERT INTO d_capital VALUES (1, 'x')`);
    const moment = await momentOf(db, "d");
    await db.run("ALTER TABLE d ATTACH PARTITION late FOR VALUES FROM (10) TO (20)");
    const byName = Object.fromEntries(moment.tables.map((table) => [table.name, table]));
    expect(Object.keys(byName)).toEqual(["d", "d_capital", "d_city", "d_old", "d_ref"]);
    expect(await Promise.all(["d", "d_capital", "d_city", "d_old"].map(moment.read))).toEqual([
      rows("1"),
      rows("1,x"),
      [],
      rows("1 1"),
    ]);
    expect(byName.d_ref.foreignKeys).toMatchObject([{ parent: { name: "d" } }]);
    expect([byName.d.key, byName.d_old.key]).toEqual([["id"], null]);
  });

  test("extensions' tables and the store's aren't listed", async () => {
    await db.run(`CREATE SCHEMA rowtrail; CREATE TABLE rowtrail.e (id int); CREATE TABLE e_own (id int);
      CREATE TABLE e_extension (id int); ALTER EXTENSION plpgsql ADD TABLE e_extension;
      CREATE MATERIALIZED VIEW e_view AS SELECT 1`);
    expect(namesIn(await momentOf(db, "e"))).toEqual(["public.e_own"]);
  });

  test("SQL is given only where another database can run it, and every row meets it", async () => {
    await db.run(`CREATE TYPE mood AS ENUM ('b', 'a'); CREATE FUNCTION fine(int) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT true';
      CREATE TABLE f (id int, up int, mail text, was mood, moods mood[], day date CONSTRAINT late CHECK (day > '2020-01-02'),
        CHECK (fine(id)), CHECK (was > was), CONSTRAINT later UNIQUE (up) DEFERRABLE, CONSTRAINT pair UNIQUE (id, up));
      ALTER TABLE f ADD CHECK (id > 0) NOT VALID,
        ADD FOREIGN KEY (up, id) REFERENCES f (id, up) ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED NOT VALID;
      CREATE UNIQUE INDEX by_mail ON f (lower(mail)) WHERE id > 0; CREATE INDEX by_fine ON f (fine(id))`);
    const moment = await momentOf(db, "f", `${db.url}?options=-c%20DateStyle=German`);
    const [{ checks, indexes, foreignKeys }] = moment.tables;
    expect(checks).toEqual([{ name: "late", expression: "(day > '2020-01-02'::date)" }]);
    expect(indexes.map(({ name, native, columns, deferrable }) => [name, native, columns.length, deferrable])).toEqual([
      ["by_fine", undefined, 0, "no"],
      ["by_mail", "USING btree (lower(mail)) WHERE (id > 0)", 0, "no"],
      ["later", "USING btree (up)", 1, "immediate"],
      ["pair", "USING btree (id, up)", 2, "no"],
    ]);
    expect(foreignKeys).toMatchObject([
      {
        columns: ["up", "id"],
        parentColumns: ["id", "up"],
        onDelete: "SET NULL",
        deferrable: "deferred",
        valid: false,
      },
    ]);
    const read = await moment.open("f");
    expect(read.columns.find(({ name }) => name === "moods").native.type).toBe("text[]");
  });

  test("what a user may not read, in whole or in part, is an error", async () => {
    const role = `reader_${new URL(db.url).pathname.slice(-12)}`;
    await db.run(`CREATE ROLE ${role}; CREATE TABLE g_open (id int); CREATE TABLE g_shut (id int);
      GRANT SELECT ON g_open TO ${role}; ALTER TABLE g_open ENABLE ROW LEVEL SECURITY`);
    const url = `${db.url}?options=-c%20role=${role}`;
    try {
      await expect(momentOf(db, "g", url)).rejects.toThrow(
        `GRANT SELECT ON "public"."g_shut" TO ${role}; or, to leave a table out, add "!g_shut" to tables.`,
      );
      const moment = await momentOf(db, "g_open", url);
      await expect(moment.read("g_open")).rejects.toThrow("row-level security on public.g_open");
      const visible = await moment.source({ table: "g_open", readThroughPolicies: true }).read(readOptions);
      expect(await rowsOf(visible)).toEqual([]);
      await moment.close();
    } finally {
      await db.run(`DROP OWNED BY ${role}; DROP ROLE ${role}`);
    }
  });

  test.runIf(hasPgBouncer)("a pooler with one connection serves it, and outlives a cancelled statement", async () => {
    const pooler = await startPgBouncer({ pool_mode: "transaction", default_pool_size: 1 });
    onTestFinished(pooler.stop);
    const url = pooler.through(db.url);
    await db.run("CREATE TABLE pooled (id int); INSERT INTO pooled VALUES (1)");
    const moment = await momentOf(db, "pooled", url);
    await db.run("DELETE FROM pooled");
    expect(await Promise.all([1, 2, 3].map(() => moment.read("pooled")))).toEqual(Array(3).fill([["1"]]));
    await moment.close();

    const holder = await db.sql.reserve();
    await holder.unsafe("BEGIN; LOCK pooled");
    const aborter = new AbortController();
    const blocked = momentOf(db, "pooled", url, { signal: aborter.signal });
    await waiting();
    aborter.abort(new Error("stopped"));
    await expect(blocked).rejects.toThrow("stopped");
    await holder.unsafe("ROLLBACK");
    holder.release();
    expect(await (await momentOf(db, "pooled", url)).read("pooled")).toEqual([]);
    await pooler.stop();
    await expect.poll(sessions).toBe(0);
  });

  test("a shared connection that the server has ended is replaced, and none outlives the sharing", async () => {
    await db.run("CREATE TABLE h (id int)");
    await sharingConnections(async () => {
      await db.read("h");
      await db.run(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'rowtrail'",
      );
      await expect.poll(sessions).toBe(0);
      expect(await db.read("h")).toEqual([]);
      expect(await sessions()).toBe(1);
    });
    await expect.poll(sessions).toBe(0);
  });
});
