import { expect, test } from "vitest";
import { batchesOf, onEachDatabase, onEachStore, readOptions, rows, rowsOf, signal, startRelay } from "./harness.js";

const PEOPLE = "id:integer name";

onEachDatabase("delivery", (db) => {
  test("a missing table is created with its primary key, even without rows", async () => {
    expect(await db.check("fresh", PEOPLE)).toEqual([]);
    expect(await db.destination("fresh").describe(signal)).toBeNull();
    await db.deliver("fresh", PEOPLE);
    expect(await db.destination("fresh").describe(signal)).toEqual({ primaryKey: ["id"], generated: [] });
  });

  test("a filled table is adopted, its own columns are left alone, and a repeat changes nothing", async () => {
    await db.run("CREATE TABLE filled (id int PRIMARY KEY, name varchar(20), memo varchar(20) DEFAULT 'new')");
    await db.run("INSERT INTO filled VALUES (2, 'oak', 'mine'), (3, 'fir', 'mine'), (4, 'yew', 'mine')");
    for (const _time of [1, 2]) {
      await db.deliver("filled", PEOPLE, { upserts: rows("1,ash 2,elm"), deletes: rows("3") });
      expect(await db.read("filled")).toEqual(rows("1,ash,new 2,elm,mine 4,yew,mine"));
    }
  });

  test("neighbouring large keys, a last decimal place and microseconds all count", async () => {
    await db.run(`CREATE TABLE fine (id bigint PRIMARY KEY, amount decimal(38,10), at time(6))`);
    const columns = "id:integer amount:decimal at:time";
    const amount = "1234567890123456789012345678.000000000";
    const first = `9007199254740992,${amount}1,08:00:00.000100`;
    await db.deliver("fine", columns, { upserts: rows(`${first} 9007199254740993,${amount}1,08:00:00.000100`) });
    await db.deliver("fine", columns, { upserts: rows(`9007199254740993,${amount}2,08:00:00.000200`) });
    const found = (await db.read("fine")).map(([id, value, at]) => [id, value, at.padEnd(16, "0").replace(/0$/, "")]);
    expect(found).toEqual(rows(`${first} 9007199254740993,${amount}2,08:00:00.000200`));
  });

  test("awkward names and values stay names and values", async () => {
    const schema = db.schema("Sales Data");
    await db.run(`CREATE SCHEMA "${schema}"`);
    const table = `"${schema}"."order"`;
    const columns = 'id a]b"c';
    const text = "'); DROP TABLE x; --\t\\.\r\n\\N $1 @p0 😀";
    await db.deliver(table, columns, {
      upserts: [
        ["O'Neil", "a"],
        ["O'Hara", "b"],
      ],
    });
    await db.deliver(table, columns, { upserts: [["O'Neil", text]], deletes: [["O'Hara"]] });
    const read = await db.source(`[${schema}].[order]`).read(readOptions);
    expect(read.columns.map(({ name }) => name)).toEqual(["id", 'a]b"c']);
    expect(await rowsOf(read)).toEqual([["O'Neil", text]]);
  });

  test("keys that a case-insensitive table takes for one are named, and a key can change its case", async () => {
    await db.run(
      db.pick(
        "CREATE EXTENSION citext; CREATE TABLE cased (id citext PRIMARY KEY, name text)",
        "CREATE TABLE cased (id nvarchar(9) COLLATE Latin1_General_CI_AS PRIMARY KEY, name nvarchar(9))",
        "CREATE TABLE cased (id varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, name varchar(9))",
      ),
    );
    const collision = { code: "KEY_COLLISION", message: expect.stringMatching(/(?=.*id="ab").*id="AB"/) };
    await expect(db.deliver("cased", "id name", { upserts: rows("x,0 ab,1 AB,2") })).rejects.toMatchObject(collision);
    expect(await db.read("cased")).toEqual([]);
    await db.deliver("cased", "id name", { upserts: rows("ab,1") });
    await expect(db.deliver("cased", "id name", { upserts: rows("AB,2") })).rejects.toMatchObject(collision);
    for (const _time of [1, 2]) {
      await db.deliver("cased", "id name", { upserts: rows("AB,1"), deletes: rows("ab") });
      expect(await db.read("cased")).toEqual(rows("AB,1"));
    }
  });

  test("a new row takes a deleted row's seat, even from an earlier batch; a swap is all or nothing", async () => {
    await db.run("CREATE TABLE seats (id int PRIMARY KEY, seat int NOT NULL, CONSTRAINT one_each UNIQUE (seat))");
    await db.run("INSERT INTO seats VALUES (1, 10), (2, 20)");
    const columns = "id:integer seat:integer";
    await db.deliver("seats", columns, { batches: batchesOf({ upserts: rows("3,10") }, { deletes: rows("1") }) });
    expect(await db.read("seats")).toEqual(rows("2,20 3,10"));
    const error = await db.deliver("seats", columns, { upserts: rows("2,10 3,20 4,40") }).catch((thrown) => thrown);
    if (error) expect(error.message).toContain("one_each");
    expect(await db.read("seats")).toEqual(rows(error ? "2,20 3,10" : "2,10 3,20 4,40"));
  });

  test("rows that refer to each other arrive, change hands and go together", async () => {
    await db.run("CREATE TABLE staff (id int PRIMARY KEY, boss int REFERENCES staff (id))");
    const columns = "id:integer boss:integer";
    await db.deliver("staff", columns, { batches: batchesOf({ upserts: rows("1,2") }, { upserts: rows("2,-") }) });
    await db.deliver("staff", columns, { upserts: rows("1,3 3,-"), deletes: rows("2") });
    expect(await db.read("staff")).toEqual(rows("1,3 3,-"));
    await db.deliver("staff", columns, { batches: batchesOf({ deletes: rows("3") }, { deletes: rows("1") }) });
    expect(await db.read("staff")).toEqual([]);
  });

  test("ids go into an identity column, the next id follows them, and generated columns aren't written", async () => {
    await db.run(
      db.pick(
        `CREATE TABLE counted (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int,
           twice int GENERATED ALWAYS AS (n * 2) STORED, stamp bytea GENERATED ALWAYS AS (int4send(n)) STORED)`,
        "CREATE TABLE counted (id int IDENTITY PRIMARY KEY, n int, twice AS (n * 2) PERSISTED, stamp rowversion)",
        "CREATE TABLE counted (id int AUTO_INCREMENT PRIMARY KEY, n int, twice int AS (n * 2) STORED, stamp binary(4) AS (n))",
      ),
    );
    const columns = "id:integer n:integer twice:integer stamp:binary";
    expect((await db.destination("counted").describe(signal)).generated).toEqual(["twice", "stamp"]);
    await db.deliver("counted", columns, { upserts: rows("40,1,0,AAAA 90,2,0,AAAA") });
    await db.deliver("counted", columns, { upserts: rows("40,3,0,AAAA") });
    await db.run("INSERT INTO counted (n) VALUES (5)");
    expect(await db.read({ query: "SELECT id, n, twice FROM counted" })).toEqual(rows("40,3,6 90,2,4 91,5,10"));

    // An AUTO_INCREMENT column can be updated.
    if (db.pick(false, false, true)) return;
    const byNumber = { key: ["n"], upserts: rows("41,3,0,AAAA") };
    await expect(db.deliver("counted", columns, byNumber)).rejects.toThrow(/n="3".*identity column "id".*skipColumns/);
  });

  test("uniqueColumns must address one row each", async () => {
    await db.run("CREATE TABLE mailed (id int, name varchar(9))");
    const config = { table: "mailed", uniqueColumns: ["name"] };
    expect(db.destination(config).uniqueColumns).toEqual(["name"]);
    await db.deliver(config, PEOPLE, { key: ["name"], upserts: rows("1,a 2,b") });
    await db.deliver(config, PEOPLE, { key: ["name"], upserts: rows("5,a"), deletes: rows("b") });
    const twice = db.deliver(config, PEOPLE, { key: ["name"], upserts: rows("6,c 7,c") });
    await expect(twice).rejects.toThrow('two rows have name="c"');
    expect(await db.read("mailed")).toEqual(rows("5,a"));
  });

  test("skipColumns are inserted and never updated; empty text can become NULL", async () => {
    const config = { table: "skipping", skipColumns: ["since"], replace_empty_strings: true };
    await db.deliver(config, `${PEOPLE} since`, { upserts: rows("1,a,then") });
    await db.deliver(config, `${PEOPLE} since`, { upserts: rows("1,,now 2,b,now") });
    expect(await db.read("skipping")).toEqual(rows("1,-,then 2,b,now"));
    await expect(db.check({ ...config, skipColumns: ["sinse"] }, PEOPLE)).rejects.toThrow('Did you mean "since"?');
  });

  test("columns are matched whatever their case, and read back under the source's names", async () => {
    await db.run("CREATE TABLE lower_case (id int PRIMARY KEY, name varchar(9))");
    const shape = db.shape("ID:integer Name", { key: ["ID"] });
    await db.deliver("Lower_Case", shape.columns, { ...shape, upserts: rows("1,a") });
    const read = await db.destination("lower_case").read({ ...readOptions, previous: shape.columns });
    expect(read.columns.map(({ name }) => name)).toEqual(["ID", "Name"]);
    expect(await rowsOf(read)).toEqual(rows("1,a"));
  });
});

onEachStore("delivery without SQL", (db) => {
  test("exactly the named composite keys go", async () => {
    const shape = { key: ["a", "b"] };
    await db.deliver("pairs", "a:integer b:integer", { ...shape, upserts: rows("1,1 1,2 2,1 2,2") });
    await db.deliver("pairs", "a:integer b:integer", { ...shape, deletes: rows("1,2 2,1") });
    expect(await db.read("pairs")).toEqual(rows("1,1 2,2"));
  });

  test("a created table tells keys apart by case", async () => {
    await db.deliver("exact_keys", "id name", { upserts: rows("ab,1 AB,2") });
    await db.deliver("exact_keys", "id name", { upserts: rows("Ab,3"), deletes: rows("AB") });
    expect(await db.read("exact_keys")).toEqual(rows("Ab,3 ab,1"));
  });

  test("nothing is written, not even the table, unless the delivery is confirmed and its batches end well", async () => {
    const lost = new Error("the lease was lost");
    const refused = db.deliver("unconfirmed", PEOPLE, { upserts: rows("1,a"), confirm: () => Promise.reject(lost) });
    await expect(refused).rejects.toBe(lost);
    async function* failing() {
      yield* batchesOf({ upserts: rows("1,a") });
      throw lost;
    }
    await expect(db.deliver("unconfirmed", PEOPLE, { batches: failing() })).rejects.toBe(lost);
    const cancel = new AbortController();
    const cancelled = db.deliver("unconfirmed", PEOPLE, {
      signal: cancel.signal,
      confirm: async () => cancel.abort(lost),
    });
    await expect(cancelled).rejects.toBe(lost);
    expect(await db.destination("unconfirmed").describe(signal)).toBeNull();
  });

  test("deliveries under one lock take turns", async () => {
    const order = [];
    let second;
    await db.deliver("turns", PEOPLE, {
      upserts: rows("1,first"),
      async confirm() {
        second = db.deliver("turns", PEOPLE, { upserts: rows("1,second"), confirm: async () => order.push("second") });
        await new Promise((resolve) => setTimeout(resolve, 500));
        order.push("first");
      },
    });
    await second;
    expect(order).toEqual(["first", "second"]);
    expect(await db.read("turns")).toEqual(rows("1,second"));
  });

  test("an unanswered commit is an unknown outcome, and repeating the delivery leaves each row once", async () => {
    await db.run?.("CREATE TABLE unanswered (id int, name varchar(9))");
    const relay = await startRelay(db);
    const confirm = async () => void Object.assign(relay, { loseNextAnswer: true });
    const first = db.deliver("unanswered", PEOPLE, { upserts: rows("1,a 2,b"), url: relay.url, confirm });
    await expect(first).rejects.toMatchObject({ code: "OUTCOME_UNKNOWN", transient: true });
    relay.stop();
    expect(await db.read("unanswered")).toEqual(rows("1,a 2,b"));
    await db.deliver("unanswered", PEOPLE, { upserts: rows("1,a 2,b") });
    expect(await db.read("unanswered")).toEqual(rows("1,a 2,b"));
  });

  test("a connection lost before the commit is a known rollback", async () => {
    const relay = await startRelay(db);
    async function* batches() {
      yield* batchesOf({ upserts: rows("1,a") });
      relay.stop();
      yield* batchesOf({ upserts: rows("2,b") });
    }
    const cut = db.deliver("cut_off", PEOPLE, { url: relay.url, batches: batches() });
    await expect(cut).rejects.toMatchObject({ code: "DATABASE_UNAVAILABLE", transient: true });
    expect(await db.destination("cut_off").describe(signal)).toBeNull();
  });
});
