import { expect, onTestFinished, test } from "vitest";
import { onEachDatabase, SYSTEMS, signal, startRelay } from "./harness.js";

onEachDatabase("two destinations that share rows", (db) => {
  const { connector } = db.pick(...SYSTEMS);
  const shares = (first, second, url) => connector.sharesRows(db.endpoint(first), db.endpoint(second, url), signal);
  const where = (filter, columns = "*") => ({
    table: "shared",
    query: `SELECT ${columns} FROM shared WHERE ${filter}`,
  });

  test("one table is known by any spelling and address, before it exists and after", async () => {
    const schema = db.pick("public", "dbo", db.name);
    const relay = await startRelay(db);
    onTestFinished(relay.stop);
    expect(await shares("shared", "other", relay.url)).toBe(false);
    expect(relay.received).toBe(0);
    expect(await shares("shared", `${schema}.SHARED`, relay.url)).toBe(true);
    await db.run(`CREATE TABLE shared (tenant int, id int, name varchar(9), PRIMARY KEY (tenant, id));
      INSERT INTO shared VALUES (1, 1, 'ash'), (2, 1, 'ash'), (2, 2, 'elm')`);
    expect(await shares(where("tenant = 9"), `"${schema}".SHARED`, relay.url)).toBe(true);
    await db.run(`CREATE SCHEMA ${db.schema("elsewhere")}`);
    expect(await shares("shared", `${db.schema("elsewhere")}.shared`)).toBe(false);
    relay.stop();
    expect(await shares("shared", "shared", relay.url)).toBe(false);
  });

  test("a view has rows of its table", async () => {
    await db.run("CREATE VIEW north AS SELECT * FROM shared WHERE tenant = 1");
    await db.run("CREATE VIEW south AS SELECT * FROM shared WHERE tenant = 2");
    const aliased = (table) => connector.isAlias(db.endpoint(table), signal);
    expect([await aliased("north"), await aliased("shared")]).toEqual([true, false]);
    const withNorth = (other) => connector.sharesRows(db.endpoint("north"), db.endpoint(other), signal, true);
    expect(await withNorth("shared")).toBe(true);
    expect(await withNorth("south")).toBe(false);
    expect(await withNorth(where("name = 'ash'"))).toBe(true);
  });

  test.each(["*", "id, name"])("two filters share rows only if one row is in both (SELECT %s)", async (columns) => {
    expect(await shares(where("tenant = 1", columns), where("tenant = 2", columns))).toBe(false);
    expect(await shares(where("tenant = 1", columns), where("name = 'ash'", columns))).toBe(true);
  });
});
