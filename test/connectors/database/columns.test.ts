import { expect, test } from "vitest";
import { batchesOf, onEachDatabase, readOptions, rows, signal } from "./harness.js";

const PEOPLE = "id:integer name";

onEachDatabase("columns and values", (db) => {
  const typesOf = async (table) => {
    const read = await db.source(table).read(readOptions);
    await read.close();
    return read.columns.map(({ type }) => type).join(" ");
  };

  test("a value is never cut or rounded: the error names its key and column, and nothing is written", async () => {
    await db.run(`CREATE TABLE tight (id int PRIMARY KEY, name varchar(3), price decimal(5,2), n smallint, r ${db.pick("real", "real", "float")},
      at ${db.pick("timestamp(3)", "datetime2(3)", "datetime(3)")}, day date)`);
    const misfits = [
      ["name", "text", "abcd", "4 characters"],
      ["name", "text", "abc ", "4 characters"],
      ["price", "decimal", "1.005", "3 decimal places"],
      ["price", "decimal", "1000", "out of range"],
      ["n", "integer", "32768", "out of range"],
      ["n", "decimal", "1.5", "integer"],
      ["n", "text", "007", "integer"],
      ["r", "float", "0.123456789012", "rounded"],
      ["at", "timestamp", "2024-01-01T08:00:00.0001", "4 digits"],
      ["day", "timestamp", "2024-01-01T08:00:00", "date"],
    ];
    for (const [name, type, value, reason] of misfits) {
      const delivery = db.deliver("tight", `id:integer ${name}:${type}`, {
        upserts: [
          ["1", null],
          ["2", value],
        ],
      });
      await expect(delivery).rejects.toThrow(new RegExp(`column "${name}".* id="2": .*${reason}`));
    }
    expect(await db.read("tight")).toEqual([]);
    await db.deliver("tight", "id:integer name price:decimal n:decimal", { upserts: rows("1,abc,999.9900,-32768.0") });
    expect(await db.read("tight")).toEqual(rows("1,abc,999.99,-32768,-,-,-"));
  });

  test("U+0000 arrives, or is refused with its key and column", async () => {
    await db.deliver("nul", PEOPLE);
    const error = await db.deliver("nul", PEOPLE, { upserts: [["7", "a\u0000b"]] }).catch((thrown) => thrown);
    if (error || db.pick(true, false)) expect(error.message).toMatch(/column "name".* id="7".*U\+0000/);
    expect(await db.read("nul")).toEqual(error ? [] : [["7", "a\u0000b"]]);
  });

  test("NULL for a column that refuses it names the row", async () => {
    await db.run("CREATE TABLE required (id int PRIMARY KEY, name varchar(9) NOT NULL)");
    await expect(db.deliver("required", PEOPLE, { upserts: rows("1,a 2,-") })).rejects.toThrow(
      /"name".*id="2": it is NULL/,
    );
    await expect(db.check("required", "id:integer")).rejects.toThrow(/"name" needs a value in every new row/);
  });

  test("another's table isn't altered: the error gives a statement that works, and a setting that does", async () => {
    await db.run("CREATE TABLE theirs (id int PRIMARY KEY, name varchar(3))");
    const columns = `${PEOPLE} age:integer`;
    const missing = await db.deliver("theirs", columns, { upserts: rows("1,a,30") }).catch((error) => error.message);
    expect(missing).toContain('skipColumns: ["age"]');
    await expect(db.check("theirs", columns)).rejects.toThrow(missing);
    await db.deliver({ table: "theirs", skipColumns: ["age"] }, columns, { upserts: rows("1,a,30") });
    await db.run(/Run (ALTER [^;]+);/.exec(missing)[1]);

    const upserts = rows("2,longer,40");
    const narrow = await db.deliver("theirs", columns, { upserts }).catch((error) => error.message);
    await db.run(/Run (ALTER [^;]+);/.exec(narrow)[1]);
    await db.deliver("theirs", columns, { upserts });
    expect(await db.read("theirs")).toEqual(rows("1,a,- 2,longer,40"));
  });

  test("our own table gains a column, and keeps one that the source dropped", async () => {
    await db.deliver("ours", PEOPLE, { upserts: rows("1,a") });
    expect(await db.check("ours", "id:integer age:integer", { owned: true })).toEqual([]);
    expect(await typesOf("ours")).toBe("integer text");
    await db.deliver("ours", "id:integer age:integer", { upserts: rows("1,30"), owned: true });
    expect(await db.read("ours")).toEqual(rows("1,a,30"));
  });

  test("our own table widens in the middle of a delivery, and its values read as before", async () => {
    const columns = "id:integer n:integer? ok:boolean? at:timestamp? f:float? big:integer";
    await db.deliver("guessed", columns, { upserts: rows("1,7,true,2024-01-05T09:30:00.5,0.25,1") });
    const batches = batchesOf(
      { upserts: rows("2,8,false,2024-01-06T09:30:00.5,0.5,2") },
      { upserts: rows("3,007,maybe,soon,n/a,123456789012345678901234567890") },
    );
    await db.deliver("guessed", columns, { batches, owned: true });
    expect(await typesOf("guessed")).toBe("integer text text text text decimal");
    expect((await db.read("guessed")).map((row) => row.map((cell) => cell.replace(/\.50+$/, ".5")))).toEqual([
      ...rows("1,7,true,2024-01-05T09:30:00.5,0.25,1 2,8,false,2024-01-06T09:30:00.5,0.5,2"),
      ...rows("3,007,maybe,soon,n/a,123456789012345678901234567890"),
    ]);
  });

  test("our own table's key widens too, on the first load and later", async () => {
    const first = batchesOf({ upserts: rows("7,a") }, { upserts: rows("007,b") });
    await db.deliver("early", "id:integer? name", { batches: first });
    expect(await db.read("early")).toEqual(rows("007,b 7,a"));
    await db.deliver("late", "id:integer? name", { upserts: rows("7,a 8,a") });
    await db.deliver("late", "id:integer? name", { upserts: rows("007,b"), deletes: rows("8"), owned: true });
    expect(await db.read("late")).toEqual(rows("007,b 7,a"));
    expect((await db.destination("late").describe(signal)).primaryKey).toEqual(["id"]);
  });

  test("our own table widens when a later delivery first brings more digits of a second than it keeps", async () => {
    const columns = "id:integer at:timestamp";
    const finer = `2024-01-05T09:30:00.${db.pick("1234567", "12345678", "1234567")}`;
    await db.deliver("finer", columns, { upserts: rows("1,2024-01-05T09:30:00.5000000") });
    await db.deliver("finer", columns, { upserts: rows(`2,${finer}`), owned: true });
    expect(await db.read("finer")).toEqual([
      ["1", expect.stringMatching(/^2024-01-05T09:30:00\.50*$/)],
      ["2", finer],
    ]);
  });

  test.each([
    ["timestamp", ["2024-01-10T09:30:00.500", "2024-01-20T10:00:00.000"], "2024-01-10T09:30:00.5"],
    ["timestamptz", ["2024-01-10T09:30:00.500+02:00", "2024-01-20T10:00:00-03:30"], "2024-01-10T07:30:00.5Z"],
    ["decimal", ["10.50", "20.0"], "10.5"],
  ])("rows are still found after their %s key has become text", async (type, [kept, gone], exact) => {
    const [table, columns] = [`respelled_${type}`, `id:${type}? name`];
    await db.deliver(table, columns, { upserts: rows(`${kept},a ${gone},a`) });
    const batches = batchesOf({ deletes: [[gone]] }, { upserts: rows(`soon,b ${kept},b`) });
    await db.deliver(table, columns, { batches, owned: true });
    expect(await db.read(table)).toEqual(rows(`${exact},b soon,b`));
  });

  const UUID = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11";
  test.each([
    ...(db.pick(true, true, false) ? [["uuid", db.pick("uuid", "uniqueidentifier"), UUID, UUID.toLowerCase()]] : []),
    ["integer", "int", "+9", "9"],
    ["decimal", "decimal(5,2)", "1.5", "1.50"],
    ["timestamp", db.pick("timestamp", "datetime2(0)", "datetime"), "2024-01-05T09:30:00.0", "2024-01-05T09:30:00"],
    ["text", "char(4)", "a ", "a"],
  ])(
    "a text key that a %s column would give back in another spelling is refused",
    async (type, native, other, kept) => {
      const table = `spelled_${type}`;
      await db.run(`CREATE TABLE ${table} (id ${native} PRIMARY KEY)`);
      const deliver = (key) => db.deliver(table, "id", { upserts: [[key]], readBack: ["id"] });
      await expect(deliver(other)).rejects.toThrow(type === "text" ? "strings.strip" : `columns: {"id": ${type}}`);
      await deliver(kept);
      expect(await db.read(table)).toEqual([[kept]]);
    },
  );

  test("check refuses types that can't fit, and warns of those that may not", async () => {
    await db.run("CREATE TABLE checked (id bigint PRIMARY KEY, name varchar(3), day date)");
    await expect(db.check("checked", "id:integer day:uuid")).rejects.toThrow(/"day" is date, which can't hold .* uuid/);
    await expect(db.check("checked", "code name", { key: ["code"] })).rejects.toThrow(
      'the key names the column "code"',
    );
    expect(await db.check("checked", "id:integer day:date")).toEqual([]);
    expect(await db.check("checked", PEOPLE)).toEqual([expect.stringMatching(/"name" .* will fail the run/)]);
    await expect(db.check("nowhere.checked", PEOPLE)).rejects.toThrow("CREATE SCHEMA");
  });
});
