import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { init } from "../../src/cli/init.js";
import { loadConfig } from "../../src/config/index.js";
import { connectors } from "../../src/connectors/index.js";
import { checkGroup } from "../../src/runs/index.js";
import { createDatabase, hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";

describe.skipIf(!hasPostgres)("starting from a database", () => {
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

  const checked = (config) => checkGroup(project.store.sql, config.groups[0], new AbortController().signal);

  async function initialized(folder, urls) {
    const written = [process.stdout, process.stderr].map((stream) =>
      vi.spyOn(stream, "write").mockImplementation((_text, done) => done?.() ?? true),
    );
    onTestFinished(() => vi.restoreAllMocks());
    const path = join(project.directory, folder, "rowtrail.yaml");
    await init({ config: path, ...urls });
    const said = written.flatMap((spy) => spy.mock.calls.map(([text]) => text)).join("");
    const file = (name) => join(project.directory, folder, name);
    return {
      config: await loadConfig(path, connectors, {}),
      said,
      file,
      read: (name) => readFileSync(file(name), "utf8"),
    };
  }

  test("init --from writes a group of all schemas that works as it stands, with its addresses apart", async () => {
    const { config, read, file } = await initialized("two", { from: project.database.url, to: warehouse.url });
    const { tables, warnings } = await checked(config);
    expect([tables.length, tables.filter(({ error }) => error), warnings]).toEqual([5, [], []]);
    expect(read("rowtrail.yaml")).not.toContain("postgres://");
    expect(read(".gitignore")).toBe(".env.rowtrail\n");
    expect(statSync(file(".env.rowtrail")).mode & 0o077).toBe(0);
    await expect(initialized("two", { from: warehouse.url })).rejects.toThrow("init never overwrites");
  });

  test("init gives copies within one database a schema of their own", async () => {
    const { config } = await initialized("one", { from: warehouse.url, to: `${warehouse.url}?schema=public` });
    expect(config.groups[0].destination.config).toEqual({ schema: "rowtrail_copy" });
  });

  test("init keeps any password as it is, shows none, and only warns of a server that refuses", async () => {
    const from = Object.assign(new URL(warehouse.url), { password: "it's$HOME-secret", pathname: "/missing" }).href;
    const { config, said, read } = await initialized("away", { from });
    expect(config.groups).toMatchObject([
      { name: "missing", source: { connection: { settings: { connection_string: from } } } },
    ]);
    expect(said).toContain("warning:");
    expect(said + read("rowtrail.yaml")).not.toContain("secret");
  });

  test.each([
    [{ to: "postgres://db/app" }, "--to needs --from"],
    [{ from: "mysql://db/app" }, "--from takes the address of a Postgres or SQL Server database"],
  ])("init refuses %j", async (urls, message) => {
    await expect(initialized("none", urls)).rejects.toThrow(message);
  });
});
