import { describe, expect, test } from "vitest";
import { testGroup } from "./group.js";
import { MSSQL, POSTGRES, signal, suiteDatabase } from "./harness.js";

const PAIR = `CREATE TABLE a (id int PRIMARY KEY, code text NOT NULL UNIQUE, note text);
  CREATE TABLE b (id int PRIMARY KEY, a int CONSTRAINT b_to_a REFERENCES a ON DELETE CASCADE, size int CHECK (size > 0));
  INSERT INTO a VALUES (1, 'x'), (2, 'y'); INSERT INTO b VALUES (1, 1, 1), (2, 2, 1)`;

function copying(from, to) {
  let schemas = 0;
  return async (tables, options) => {
    await from.run(`DROP TABLE IF EXISTS a, b CASCADE; ${tables}`);
    const schema = `copy${++schemas}`;
    const group = testGroup(from, to, { schema, ...options });
    const warnings = await group.sync();
    const change = (sql) => from.run(sql).then(() => group.sync());
    const run = (sql) => to.run(sql.replaceAll("@", `${schema}.`));
    return { group, schema, warnings, change, run };
  };
}

describe.skipIf(!POSTGRES.available)("the constraints of created Postgres tables", () => {
  const [from, to] = [suiteDatabase(POSTGRES), suiteDatabase(POSTGRES)];
  const copied = copying(from, to);

  /** All but the primary keys, without their names. */
  async function constraintsIn(schema) {
    const found = await to.run(`
      SELECT c.relname || ' ' || d FROM pg_class c, LATERAL (
        SELECT pg_get_constraintdef(oid) AS d FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('u', 'f', 'c')
        UNION ALL SELECT regexp_replace(pg_get_indexdef(indexrelid), 'CREATE |\\S+ ON .* USING ', '', 'g') FROM pg_index
          WHERE indrelid = c.oid AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)
        UNION ALL SELECT attname || ' NOT NULL' FROM pg_attribute WHERE attrelid = c.oid AND attnotnull AND attnum > 0 AND attname <> 'id') x
      WHERE c.relnamespace = '${schema}'::regnamespace AND c.relkind = 'r'`);
    return found.map(([line]) => line.replaceAll(`${schema}.`, "")).sort();
  }
  const LINK = "b FOREIGN KEY (a) REFERENCES a(id) DEFERRABLE";
  const USUAL = ["a UNIQUE (code) DEFERRABLE", "a code NOT NULL", "b CHECK ((size > 0))", LINK];

  test("are the source's, and follow it without any row changing; a person's stay", async () => {
    const { group, schema, change, run } = await copied(PAIR);
    expect(await constraintsIn(schema)).toEqual(USUAL);
    expect(await group.lagging()).toEqual([]);
    await run("CREATE INDEX mine ON @a (note); ALTER TABLE @b ALTER size SET NOT NULL, ADD CHECK (id < 99)");
    await from.run(`ALTER TABLE a DROP CONSTRAINT a_code_key, ALTER code DROP NOT NULL;
      ALTER TABLE b DROP CONSTRAINT b_size_check, DROP CONSTRAINT b_to_a, ALTER a SET NOT NULL,
        ADD FOREIGN KEY (size) REFERENCES a NOT VALID, ADD CHECK (size > 5) NOT VALID;
      CREATE UNIQUE INDEX ON a (lower(code)) WHERE note IS NULL; CREATE INDEX ON b (a DESC) INCLUDE (size)`);
    expect(await group.lagging()).toEqual(["a", "b"]);
    expect(await change("SELECT")).toEqual([]);
    expect(await constraintsIn(schema)).toEqual([
      "a INDEX btree (note)",
      "a UNIQUE INDEX btree (lower(code)) WHERE (note IS NULL)",
      "b CHECK ((id < 99))",
      "b INDEX btree (a DESC) INCLUDE (size)",
      "b a NOT NULL",
      "b size NOT NULL",
    ]);
    expect([await group.lagging(), await group.doubted()]).toEqual([[], []]);
  });

  test("aren't added to a table that Rowtrail didn't create", async () => {
    await to.run("CREATE SCHEMA theirs; CREATE TABLE theirs.a (id int PRIMARY KEY, code text, note text)");
    await from.run(`DROP TABLE IF EXISTS a, b; ${PAIR}`);
    const group = testGroup(from, to, { schema: "theirs", owned: (name) => name === "b" });
    await group.sync();
    expect(await constraintsIn("theirs")).toEqual(["b CHECK ((size > 0))"]);
    expect(await group.links()).toEqual([]);
  });

  test("give way to a row whose parent is withheld, with one warning, and come back", async () => {
    const { group, schema, change } = await copied(PAIR);
    group.withheld = (table, [id]) => table === "a" && id === "3";
    expect(await change("INSERT INTO a VALUES (3, 'z'); INSERT INTO b VALUES (3, 3, 1)")).toEqual([
      `${schema}.b goes without the source's foreign key "b_to_a" for now: some rows don't satisfy it.`,
    ]);
    expect(await change("UPDATE b SET size = 2")).toEqual([]);
    await group.expectCopied("b");
    group.withheld = () => false;
    await group.sync();
    expect(await constraintsIn(schema)).toEqual(USUAL);
    expect(await group.doubted()).toEqual([]);
  });

  test("give way to values that settings alter", async () => {
    const { schema, change } = await copied(PAIR, { config: { replace_empty_strings: true } });
    expect(await change("UPDATE a SET code = '' WHERE id = 1")).toEqual([
      expect.stringContaining('NOT NULL of "code"'),
    ]);
    await change("UPDATE a SET code = 'back' WHERE id = 1");
    expect(await constraintsIn(schema)).toEqual(USUAL);
  });

  test("give way in a first load, and to a value that their SQL fails on", async () => {
    const tables = `CREATE TABLE a (id int PRIMARY KEY, code text NOT NULL, note text CHECK (coalesce(note, 'x')::int > 0 OR id < 0));
      INSERT INTO a VALUES (1, '', '1')`;
    const { group, warnings, change } = await copied(tables, { config: { replace_empty_strings: true } });
    expect(warnings).toEqual([expect.stringContaining('NOT NULL of "code"')]);
    group.alter = ([id, code]) => [id, code, "secret"];
    expect(await change("SELECT")).toEqual([expect.stringMatching(/"a_check" for now: some rows don't satisfy it.$/)]);
  });

  test("don't make the delete of many parents scan their children for each", async () => {
    const { group, schema, change } = await copied(`${PAIR};
      INSERT INTO a SELECT n, n FROM generate_series(3, 99) n; INSERT INTO b SELECT n, 1, 1 FROM generate_series(3, 6000) n`);
    await to.run(`CREATE FUNCTION ${schema}.indexed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        ASSERT EXISTS (SELECT FROM pg_indexes WHERE schemaname = '${schema}' AND indexdef LIKE '%btree (a)'); RETURN NULL; END $$;
      CREATE TRIGGER indexed BEFORE DELETE ON ${schema}.a EXECUTE FUNCTION ${schema}.indexed()`);
    await change("DELETE FROM a WHERE id > 2");
    await group.expectCopied("a");
    expect(await constraintsIn(schema)).toEqual(USUAL);
  });

  test("let rows swap values that a foreign key refers to", async () => {
    const { group, schema, change } = await copied(`${PAIR}; ALTER TABLE b ADD code text REFERENCES a (code)`);
    const before = await constraintsIn(schema);
    expect(before).toContain("a UNIQUE (code)");
    const swap =
      "UPDATE a SET code = upper(code); UPDATE a SET code = translate(code, 'XY', 'yx'); UPDATE b SET code = 'x'";
    expect(await change(swap)).toEqual([]);
    await group.expectCopied("a", "b");
    expect(await constraintsIn(schema)).toEqual(before);
  });

  test("stay while a person's foreign key rests on them", async () => {
    const { schema, change, run } = await copied(`${PAIR}; ALTER TABLE b ADD code text REFERENCES a (code)`);
    await run("CREATE TABLE @mine (code text REFERENCES @a (code))");
    await change("ALTER TABLE a DROP CONSTRAINT a_code_key CASCADE");
    expect((await constraintsIn(schema)).filter((line) => line.includes("(code)"))).toEqual([
      "a UNIQUE (code)",
      "mine FOREIGN KEY (code) REFERENCES a(code)",
    ]);
  });

  test.each([["a"], ["b"]])("include no foreign key once only %s is left in the group", async (table) => {
    const { group, schema, change } = await copied(PAIR);
    group.only = [table];
    expect(await group.lagging()).toEqual([table]);
    await change("DELETE FROM a WHERE id = 1; INSERT INTO a VALUES (3, 'z'); INSERT INTO b VALUES (3, 3, 1)");
    expect(await constraintsIn(schema)).toEqual(USUAL.filter((line) => line !== LINK));
    await group.expectCopied(table);
  });

  test("follow a dropped column, a wider type and another primary key", async () => {
    const { group, schema, change } = await copied(PAIR);
    await from.run(
      "ALTER TABLE a DROP code, ALTER id TYPE bigint; ALTER TABLE b ALTER a TYPE bigint, DROP CONSTRAINT b_pkey",
    );
    const [{ destination, shape }] = await group.plan();
    expect(await destination.check(shape, signal)).toEqual([]);
    const more =
      "ALTER TABLE b ADD PRIMARY KEY (id, size); INSERT INTO a VALUES (5e9); INSERT INTO b VALUES (1, 5e9, 2)";
    expect(await change(more)).toEqual([]);
    await group.expectCopied("b");
    expect(await constraintsIn(schema)).toEqual(["b CHECK ((size > 0))", LINK, "b size NOT NULL"]);
    expect((await to.destination(`${schema}.b`).describe(signal)).primaryKey).toEqual(["id", "size"]);
  });

  test("let a marked row's unique value be used again", async () => {
    const config = { soft_delete: true, deleted_field: "gone", deleted_value: "true" };
    const { change, run } = await copied(PAIR, { config });
    expect(await change("DELETE FROM a WHERE id = 1; INSERT INTO a VALUES (3, 'x')")).toEqual([]);
    expect(await run("SELECT id, gone FROM @a WHERE code = 'x' ORDER BY id").then(String)).toBe("1,true,3,false");
  });
});

describe.skipIf(!POSTGRES.available || !MSSQL.available)(`the constraints of created tables: ${MSSQL.title}`, () => {
  const [from, to] = [suiteDatabase(POSTGRES), suiteDatabase(MSSQL)];
  const copied = copying(from, to);

  test("take what Postgres takes, and follow it", async () => {
    const { group, warnings, change, run } = await copied(`
      CREATE TABLE a (id bigint PRIMARY KEY, code text UNIQUE, note text NOT NULL);
      CREATE TABLE b (id int PRIMARY KEY, a smallint REFERENCES a, size int, later text);
      CREATE UNIQUE INDEX ON b (size) WHERE a IS NULL;
      INSERT INTO a VALUES (1, 'x', ''), (2, 'X', ''), (3, NULL, ''), (4, NULL, '');
      INSERT INTO b VALUES (1, 1, 1, 'p'), (2, 2, 1, 'q')`);
    expect(warnings).toEqual([]);
    await expect(run("UPDATE @a SET code = 'x'")).rejects.toThrow(/duplicate/);
    await expect(run("UPDATE @a SET note = NULL")).rejects.toThrow(/NULL|required/);
    await expect(run("UPDATE @b SET a = 9")).rejects.toThrow(/foreign key/i);
    const changes = `ALTER TABLE a ALTER note DROP NOT NULL; INSERT INTO a VALUES (5, repeat('long', 900), NULL);
      ALTER TABLE b ADD UNIQUE (later)`;
    expect(await change(changes)).toEqual([expect.stringMatching(/"a_code_key" for now: .* is nvarchar\(max\)/)]);
    await expect(run("UPDATE @b SET later = 'p'")).rejects.toThrow(/duplicate/);
    await group.expectCopied("a");
  });
});

describe.skipIf(!MSSQL.available)(`the constraints of tables created from the same kind: ${MSSQL.title}`, () => {
  const db = suiteDatabase(MSSQL);

  test("include checks and the conditions of indexes", async () => {
    await db.run(`CREATE TABLE a (id int PRIMARY KEY, Size int CHECK (Size > 0), state varchar(9) CHECK (state LIKE '%o%'));
      CREATE UNIQUE INDEX one_on ON a (Size) WHERE state = 'on'; INSERT INTO a VALUES (1, 1, 'on'), (2, 1, 'off')`);
    expect(await testGroup(db, db, { schema: "copy" }).sync()).toEqual([]);
    await expect(db.run("UPDATE copy.a SET Size = 0")).rejects.toThrow("rowtrail_check");
    await expect(db.run("UPDATE copy.a SET state = 'up'")).rejects.toThrow("rowtrail_check");
    await expect(db.run("UPDATE copy.a SET state = 'on'")).rejects.toThrow("rowtrail_unique");
  });
});

describe.skipIf(!POSTGRES.available)("many Postgres tables that are alike", () => {
  const [from, to] = [suiteDatabase(POSTGRES), suiteDatabase(POSTGRES)];

  test("each get their indexes, although a schema's indexes share one set of names", async () => {
    const table = (_, at) => `CREATE TABLE t${at} (id int PRIMARY KEY, a int UNIQUE, b int UNIQUE, c int, d int);
      CREATE INDEX ON t${at} (c); CREATE INDEX ON t${at} (d)`;
    await from.run(Array.from({ length: 120 }, table).join(";"));
    expect(await testGroup(from, to, { schema: "alike" }).sync()).toEqual([]);
    expect(await to.run("SELECT count(*) FROM pg_indexes WHERE schemaname = 'alike'")).toEqual([["600"]]);
  });
});
