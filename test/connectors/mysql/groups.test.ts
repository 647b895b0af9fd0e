import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { verify } from "../../../src/audit/index.js";
import { layoutAt, openHistory, requireSnapshot, rowsInOrder } from "../../../src/history/index.js";
import { createHasher } from "../../../src/rows/index.js";
import { createGroup } from "../../support/group.js";
import { createMysqlDatabase } from "../../support/mysql.js";
import { collect, stats } from "../../support/pipeline.js";
import { createProject } from "../../support/project.js";
import { testGroup } from "../database/group.js";
import { MYSQL, POSTGRES, readOptions, rows, rowsOf, signal, suiteDatabase } from "../database/harness.js";

describe.skipIf(!MYSQL.available)(`the constraints of a group's tables in ${MYSQL.title}`, () => {
  const db = suiteDatabase(MYSQL);
  const copy = () => db.schema("copy");
  async function constraintsOf(table) {
    const moment = await MYSQL.connector.openMoment(db.endpoint({}, db.url.replace(db.name, copy())), {
      wanted: () => true,
      signal,
    });
    await moment.close();
    const { indexes, checks, foreignKeys, notNull } = moment.tables.find(({ name }) => name === table);
    const names = (columns) => columns.map(({ name }) => name);
    return [
      ...indexes.map(({ unique, columns }) => `${unique ? "unique" : "index"} ${names(columns)}`),
      ...checks.map(() => "check"),
      ...foreignKeys.map(({ columns, parent }) => `${columns} to ${parent.name}`),
      `required ${notNull}`,
    ].sort();
  }

  test("a moment gives them, and holds its tables as they are", async () => {
    await db.run(`CREATE TABLE "a (b" ("I,d" int PRIMARY KEY, n int COMMENT ' CHECK (x)', mail varchar(99) NOT NULL, note text,
        CONSTRAINT positive CHECK (n > 0 AND note <> '),'), CONSTRAINT once UNIQUE (mail(9)), INDEX both_ways (n DESC, mail), FULLTEXT words (note));
      CREATE TABLE child (p int, CONSTRAINT up FOREIGN KEY (p) REFERENCES "a (b" ("I,d") ON UPDATE SET NULL); CREATE VIEW seen AS SELECT 1 AS n`);
    const moment = await db.moment({ wanted: () => true, signal });
    await expect(db.run("SET lock_wait_timeout = 1; TRUNCATE child")).rejects.toThrow("Lock wait timeout");
    await db.run("INSERT INTO child VALUES (NULL)");
    expect(await rowsOf(await moment.source({ table: "child" }).read(readOptions))).toEqual([]);
    await moment.close();
    expect(moment.tables).toMatchObject([
      {
        name: "a (b",
        key: ["I,d"],
        notNull: ["I,d", "mail"],
        checks: [{ name: "positive", expression: expect.stringMatching(/`n` > 0.*'\),'/) }],
        indexes: [
          { name: "once", unique: true, columns: [{ name: "mail" }] },
          { name: "both_ways", unique: false, columns: [{ name: "n", descending: true }, { descending: false }] },
          { name: "words", columns: [] },
        ],
      },
      {
        key: null,
        foreignKeys: [
          { name: "up", columns: ["p"], parentColumns: ["I,d"], onDelete: "NO ACTION", onUpdate: "SET NULL" },
        ],
      },
    ]);
    await db.run(`SET lock_wait_timeout = 60; DROP TABLE child, "a (b"`);
  });

  test("follow their source, give way to rows, and are back after a delivery that fails", async () => {
    await db.run(`CREATE TABLE a (id int PRIMARY KEY, code varchar(9) NOT NULL UNIQUE, note text, INDEX (note(9)));
      CREATE TABLE b (id int PRIMARY KEY, a int, size int, INDEX by_a (a, size), CONSTRAINT to_a FOREIGN KEY (a) REFERENCES a (id), CONSTRAINT some_size CHECK (size > 0));
      INSERT INTO a VALUES (1, 'x', NULL), (2, 'y', NULL); INSERT INTO b VALUES (1, 1, 1)`);
    const group = testGroup(db, db, { schema: copy() });
    const change = (sql, turn) => db.run(sql).then(() => group.sync(turn));
    expect(await group.sync()).toEqual([]);
    const usual = ["a to a", "check", "index a,size", "required id"];
    expect([await constraintsOf("a"), await constraintsOf("b")]).toEqual([
      ["index note", "required id,code", "unique code"],
      usual,
    ]);

    group.withheld = (table, [id]) => table === "a" && id === "3";
    await expect(
      change("INSERT INTO a VALUES (3, 'z', NULL); INSERT INTO b VALUES (3, 3, 1)", { keepsLinks: true }),
    ).rejects.toThrow(`would break the source's foreign key "to_a", so nothing was delivered`);
    expect([await db.read(`${copy()}.b`), await constraintsOf("b")]).toEqual([rows("1,1,1"), usual]);
    expect(await group.sync()).toEqual([expect.stringContaining(`"to_a" for now: some rows don't satisfy it`)]);
    group.withheld = () => false;

    const swap =
      "UPDATE a SET code = 'w' WHERE id = 1; UPDATE a SET code = 'x' WHERE id = 2; UPDATE a SET code = 'y' WHERE id = 1";
    expect(await change(swap)).toEqual([]);
    expect(
      await change(
        "ALTER TABLE b ADD INDEX (a, id), DROP INDEX by_a, DROP CONSTRAINT some_size, MODIFY size int NOT NULL",
      ),
    ).toEqual([]);
    expect(await constraintsOf("b")).toEqual(["a to a", "index a,id", "required id,size"]);
    const wider = `ALTER TABLE b DROP FOREIGN KEY to_a; ALTER TABLE a MODIFY id bigint, MODIFY code varchar(20);
      ALTER TABLE b MODIFY a bigint, ADD FOREIGN KEY (a) REFERENCES a (id); INSERT INTO a VALUES (5e9, NULL, NULL), (6, 'longer than nine', NULL)`;
    expect(await change(wider)).toEqual([]);
    expect([await constraintsOf("a"), await constraintsOf("b")]).toEqual([
      ["index note", "required id", "unique code"],
      ["a to a", "index a,id", "required id,size"],
    ]);
    await group.expectCopied("a", "b");
  });
});

describe.skipIf(!MYSQL.available || !POSTGRES.available)(`groups between Postgres and ${MYSQL.title}`, () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
  });
  afterAll(async () => {
    expect((await verify(project.store)).problems).toEqual([]);
    await project.close();
  });
  const UNGATED = { gate: { mode: "off" } };

  async function newMysql() {
    const database = await createMysqlDatabase();
    onTestFinished(database.drop);
    return database;
  }

  async function hashesOf(group, table) {
    const { id } = await group.pipeline(table);
    const history = await openHistory(project.store.sql, id);
    const { columns, rules } = layoutAt(history, history.newest.number);
    const found = await collect(
      rowsInOrder(history, await requireSnapshot(project.store.sql, id, history.newest.number)),
    );
    return found.map(({ cells }) => createHasher(columns, rules).hash(cells)).sort();
  }

  async function expectSynced(group, statements, options) {
    const report = await group.sync(statements, options);
    expect(report).toMatchObject({ error: null, status: "SUCCEEDED" });
    expect(report.tables.flatMap(({ warnings }) => warnings)).toEqual([]);
    return report;
  }

  test("a database goes to Postgres and back with equal hashes", async () => {
    const [home, back] = [await newMysql(), await newMysql()];
    const schema = `
      CREATE TABLE customer (id bigint unsigned AUTO_INCREMENT PRIMARY KEY, mail varchar(99) NOT NULL UNIQUE, vip boolean, level boolean,
        size enum('s', 'l'), tags set('a', 'b'), born date, since year, photo blob, extra json, notes mediumtext, referrer bigint unsigned,
        FOREIGN KEY (referrer) REFERENCES customer (id));
      CREATE TABLE sale (customer bigint unsigned, code char(3), total decimal(12,2), ratio float, exact double, bits bit(9), took time(3),
        at datetime(3), stamp timestamp(6) NULL, PRIMARY KEY (customer, code), FOREIGN KEY (customer) REFERENCES customer (id));
      CREATE TABLE visit (page varchar(9), n int unsigned, extra json);
      INSERT INTO customer VALUES (0, 'é@a', 1, 1, 's', 'b,a', '0000-00-00', 1999, 0x00ff, '{"b": [1.5, 0.30000000000000004], "a": "😀"}', 'x', NULL),
        (18446744073709551615, 'e@b', 0, 2, NULL, '', '2000-02-29', NULL, '', 'null', '', 0);
      INSERT INTO sale VALUES (0, 'a', 1.50, 1.2345678, 1e-300, 257, '-100:00:00.5', '2024-03-31 02:30:00.120', '2024-10-27 00:30:00.5'),
        (0, 'b', NULL, NULL, NULL, NULL, '12:00:00.5', NULL, NULL);
      INSERT INTO visit VALUES ('a', 4294967295, '[1.0]'), ('a', 4294967295, '[1]'), ('A', 1, NULL), (NULL, NULL, NULL)`;
    const out = await createGroup(project, schema, UNGATED, { from: home });
    const again = await createGroup(project, "select", UNGATED, { from: out.to, to: back });
    const last = await createGroup(project, "DO 0", UNGATED, { from: back });
    const changes = `UPDATE sale SET ratio = 0.1, took = '838:59:59' WHERE code = 'b'; DELETE FROM sale WHERE code = 'a';
      DELETE FROM visit WHERE page = 'a' AND n > 1 LIMIT 1; INSERT INTO customer (id, mail, referrer) VALUES (5, 'c', 0)`;
    for (const statements of [undefined, changes]) {
      await expectSynced(out, statements);
      for (const group of [again, last]) await expectSynced(group);
      for (const table of ["customer", "sale", "visit"]) {
        const hashes = await hashesOf(out, table);
        expect(hashes.length).toBeGreaterThan(0);
        expect([await hashesOf(again, table), await hashesOf(last, table)], table).toEqual([hashes, hashes]);
      }
    }
    for (const group of [out, again])
      expect((await expectSynced(group, undefined, { reconcile: true })).stats).toEqual(stats(0, 0, 0));
    await expect(back.run("DELETE FROM customer WHERE id = 0")).rejects.toThrow("rowtrail_link");
  });

  test("a renamed column, a new key and a restore reach MySQL", async () => {
    const schema = `create table tree (id int primary key, name text not null); create table leaf (tree int references tree, n int, primary key (tree, n));
      insert into tree values (1, 'ash'), (2, 'Ash'); insert into leaf values (1, 1), (2, 1)`;
    const g = await createGroup(project, schema, UNGATED, { to: await newMysql() });
    await expectSynced(g);
    await expectSynced(g, "alter table tree rename name to kind; delete from leaf where tree = 2");
    expect(await g.destination("SELECT kind FROM tree ORDER BY id")).toEqual([["ash"], ["Ash"]]);
    await g.source("alter table leaf add code text; update leaf set code = 'x'; insert into leaf values (2, 2, 'X')");
    await g.configure({ tables: ["*", { table: "leaf", key: "code" }] });
    const rekeyed = await g.sync();
    expect(rekeyed.status === "HELD" ? await g.approve(rekeyed) : rekeyed).toMatchObject({
      error: null,
      status: "SUCCEEDED",
    });
    expect((await g.destination("SHOW CREATE TABLE leaf"))[0][1]).toMatch(
      /PRIMARY KEY \("code"\).*FOREIGN KEY \("tree"\)/s,
    );
    await expectSynced(g, "delete from leaf; delete from tree where id = 2");
    expect(await g.approve(await g.restore(3))).toMatchObject({ error: null, status: "SUCCEEDED" });
    expect(await g.destination("SELECT * FROM leaf ORDER BY 1")).toEqual([
      [1, 1, "x"],
      [2, 2, "X"],
    ]);
  });
});
