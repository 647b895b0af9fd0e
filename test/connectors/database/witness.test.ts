import { expect, test } from "vitest";
import { onEachDatabase, rows } from "./harness.js";

const COLUMNS = "id:integer name";

onEachDatabase("the witness", (db) => {
  let tables = 0;
  async function filled() {
    const table = `w${++tables}`;
    await db.run(
      `CREATE TABLE ${table} (id int PRIMARY KEY, name varchar(20), tenant int DEFAULT 1, gone int DEFAULT 0)`,
    );
    await db.run(`INSERT INTO ${table} (id, name) VALUES (1, 'ash'), (2, 'birch'), (3, 'cedar')`);
    return table;
  }
  const witnessOf = async (config) => (await db.inspect(config)).witness;
  const differenceOf = async (config, witness) => (await db.inspect(config, witness)).difference;
  const change = (config, witness, more) =>
    db.deliver(config, COLUMNS, { upserts: rows("1,alder 4,-"), deletes: rows("2 9"), witness, ...more });

  test("a created table and each later delivery give the witness that an inspection finds", async () => {
    const first = await db.deliver("made", COLUMNS, { upserts: rows("1,ash 2,birch") });
    expect(await db.inspect("made", first)).toEqual({ witness: first });
    const second = await change("made", first);
    expect(await db.inspect("made", second)).toEqual({ witness: second });
    expect(await db.deliver("made", COLUMNS, { witness: second })).toEqual(second);
    expect(await differenceOf("made", first)).toBe("rows of the table were written by others");
    expect(await differenceOf("made", null)).toBe("there is no record of what the table held");
    expect(await differenceOf("made", { size: 1 })).toBe("there is no record of what the table held");
    expect(await change("made", null)).toBeNull();
  });

  test.each([
    ["TRUNCATE TABLE @", "the table has 0 rows, and had 3"],
    ["UPDATE @ SET name = 'ASH' WHERE id = 1", "rows of the table were written by others"],
    ["UPDATE @ SET name = NULL WHERE id = 1", "rows of the table were written by others"],
    [
      "DELETE FROM @ WHERE id = 3; INSERT INTO @ (id, name) VALUES (5, 'cedar')",
      "rows of the table were written by others",
    ],
    ["ALTER TABLE @ DROP COLUMN name", "the table's definition has changed"],
    db.pick(true, true, false)
      ? ["SELECT * INTO @_old FROM @; DROP TABLE @; SELECT * INTO @ FROM @_old", "the table was replaced"]
      : [
          "RENAME TABLE @ TO @_old; CREATE TABLE @ SELECT * FROM @_old; UPDATE @ SET id = -id",
          "rows of the table were written by others",
        ],
  ])("notices %s", async (edit, difference) => {
    const table = await filled();
    const witness = await witnessOf(table);
    for (const statement of edit.split("; ")) await db.run(statement.replaceAll("@", table));
    expect(await differenceOf(table, witness)).toBe(difference);
  });

  test.each([
    "UPDATE @ SET name = 'other' WHERE id = 3",
    "DELETE FROM @ WHERE id = 3",
    "INSERT INTO @ (id) VALUES (7)",
  ])("a delivery doesn't vouch for an earlier %s", async (edit) => {
    const table = await filled();
    const witness = await witnessOf(table);
    await db.run(edit.replace("@", table));
    expect(await differenceOf(table, await change(table, witness))).toBeDefined();
  });

  test("with a query, only our rows count", async () => {
    const table = await filled();
    const config = { table, query: `SELECT id, name FROM ${table} WHERE tenant = 1` };
    const before = await witnessOf(config);
    await db.run(`INSERT INTO ${table} (id, tenant) VALUES (8, 2), (9, 2)`);
    const after = await change(config, before);
    await db.run(`UPDATE ${table} SET name = 'theirs' WHERE id = 8`);
    expect(await db.inspect(config, after)).toEqual({ witness: after });
    await db.run(`UPDATE ${table} SET tenant = 3 - tenant WHERE id IN (3, 8)`);
    expect(await differenceOf(config, after)).toBe("rows of the table were written by others");
  });

  test.each([false, true])("marked rows don't count, and marking does (with a query: %s)", async (withQuery) => {
    const table = await filled();
    const query = withQuery ? `SELECT id, name FROM ${table}` : undefined;
    const config = { table, query, soft_delete: true, deleted_field: "gone", deleted_value: "1" };
    const marked = await change(config, await witnessOf(config));
    const revived = await db.deliver(config, COLUMNS, { upserts: rows("2,back"), deletes: rows("3"), witness: marked });
    await db.run(`DELETE FROM ${table} WHERE gone = 1`);
    expect(await db.inspect(config, revived)).toEqual({ witness: revived });
    await db.run(`UPDATE ${table} SET gone = 1 WHERE id = 1`);
    expect(await differenceOf(config, revived)).toBe("the table has 2 rows, and had 3");
  });

  test("a delivery that alters the table vouches for nothing", async () => {
    const witness = await db.deliver("grown", "id:integer", { upserts: rows("1") });
    expect(await change("grown", witness, { owned: true })).toBeNull();
  });
});
