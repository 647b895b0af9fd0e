import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { checkGroup, discoverGroup } from "../../src/runs/index.js";
import { createDatabase, hasPostgres } from "../support/postgres.js";
import { createProject, postgresSource } from "../support/project.js";

const { signal } = new AbortController();

describe.skipIf(!hasPostgres)("finding a group's tables", () => {
  let project;
  let warehouse;
  beforeAll(async () => {
    [project, warehouse] = await Promise.all([createProject(), createDatabase()]);
    await project.database.sql.unsafe(`create schema sales; create schema copy;
      create table customer (id int primary key, seen_at date, referrer int references customer);
      create table bill (number int not null unique, customer int not null references customer);
      create table amount (bill int references bill (number), cents int);
      create table sales.region (id int primary key); create table copy.region (id int primary key)`);
  });
  afterAll(() => Promise.all([project.close(), warehouse.drop()]));

  async function configured(settings) {
    const { url } = project.database;
    // No address shows that these two are one.
    const sources = [
      postgresSource("prod", url),
      postgresSource("same", `${url}?schema=public`),
      postgresSource("warehouse", warehouse.url),
    ];
    return project.configure({
      sources,
      sync: [{ name: "shop", source: "prod", destination: "warehouse", ...settings }],
    });
  }
  async function discovered(settings, stored = []) {
    const config = await configured(settings);
    const { moment, members } = await discoverGroup(config.groups[0], { stored, signal });
    await moment.close();
    return members.map((member) => member.config.name);
  }
  const checked = (config) => checkGroup(project.store.sql, config.groups[0], signal);

  test("leaves out its own copies, and never writes onto its source", async () => {
    const tables = ["*.region"];
    expect(await discovered({ tables, destination: "same", destinationConfig: { schema: "copy" } })).toEqual([
      "shop.sales.region",
    ]);
    expect(await discovered({ tables })).toEqual(["shop.copy.region", "shop.sales.region"]);
    await expect(discovered({ tables, destination: "same" })).rejects.toThrow("would be written onto itself");
  });

  test("a name that matches nothing is an error, unless its table has vanished", async () => {
    await expect(discovered({ tables: ["bill", "custmer"] })).rejects.toThrow('Did you mean "customer"?');
    expect(await discovered({ tables: ["bill", "custmer"] }, ["shop.custmer"])).toEqual(["shop.bill"]);
    await expect(discovered({ tables: ["x*"] })).rejects.toThrow(
      'The database has tables in "copy.*", "public.*", "sales.*".',
    );
  });

  test("check gives the tables, their keys and their order, and creates nothing", async () => {
    const settings = {
      tables: ["*", "!tmp"],
      ignoreColumns: ["seen_at", "sen_at"],
      destinationConfig: { schema: "new" },
    };
    const { tables, warnings } = await checked(await configured(settings));
    expect(
      tables.map(({ config, checked, parents, error }) => [config.name, error ?? checked.source.layout.key, parents]),
    ).toEqual([
      ["shop.customer", ["id"], []],
      ["shop.bill", ["number"], ["shop.customer"]],
      ["shop.amount", ["rowtrail_hash", "rowtrail_copy"], ["shop.bill"]],
    ]);
    expect(warnings).toEqual([
      '"!tmp" in tables matches no table.',
      expect.stringMatching(/"sen_at".* Did you mean "seen_at"/),
    ]);
    expect(await warehouse.sql`select from pg_namespace where nspname = 'new'`).toHaveLength(0);
  });

  test("check reports one table's fault with that table", async () => {
    const { tables } = await checked(
      await configured({ tables: ["customer", { table: "bill", ignoreColumns: ["seen_at"] }] }),
    );
    expect(tables.map(({ error }) => error?.code)).toEqual([undefined, "UNKNOWN_COLUMN"]);
  });
});
