import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openStore } from "../../src/store/index.js";
import { createPipeline } from "../support/pipeline.js";
import { createDatabase, hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";

describe("what is sealed", () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
    await (await createPipeline(project)).sync([{ id: 1, name: "ash" }]);
  });
  afterAll(() => project.close());

  test.each([
    ...["row_versions", "chunks", "snapshots", "layouts", "events"].map((table) => `delete from rowtrail.${table}`),
    ...["row_versions", "chunks", "manifests", "snapshots", "layouts", "events"].map(
      (table) => `truncate rowtrail.${table} cascade`,
    ),
    "update rowtrail.row_versions set data = '[]'",
    "update rowtrail.row_versions set key = null, data = null, salt = null",
    "update rowtrail.chunks set row_count = 0",
    "update rowtrail.manifests set version_ids = ''",
    "update rowtrail.snapshots set created_at = now()",
    "update rowtrail.layouts set key = '[]'",
    "update rowtrail.events set data = '{}'",
    "insert into rowtrail.row_versions select id + 9, null, pipeline_id, snapshot, kind, 'new', data, salt, digest from rowtrail.row_versions",
    "set local rowtrail.removing = on; update rowtrail.row_versions set data = '[]'",
  ])("refuses: %s", async (statement) => {
    await expect(project.store.sql.begin((tx) => tx.unsafe(statement))).rejects.toThrow(/what is sealed is immutable/);
  });
});

describe.skipIf(!hasPostgres)("a Postgres store", () => {
  test("is migrated once when several start together, and refused when it is newer than the program", async () => {
    const database = await createDatabase();
    const open = () => openStore({ databaseUrl: database.url, directory: "." });
    try {
      for (const store of await Promise.all([open(), open(), open(), open()])) await store.close();
      const schemas = await database.sql`
        select distinct schemaname from pg_tables where schemaname not in ('pg_catalog', 'information_schema')`;
      expect(schemas).toEqual([{ schemaname: "rowtrail" }]);
      await database.sql`insert into rowtrail.migrations (number, hash) values (999, '')`;
      await expect(open()).rejects.toThrow(/written by a newer Rowtrail/);
    } finally {
      await database.drop();
    }
  });

  test("that doesn't exist is explained without its password", async () => {
    const url = new URL(process.env.TEST_DATABASE_URL);
    url.password ||= "not-to-be-shown";
    url.pathname = "/no_such_database";
    const error = await openStore({ databaseUrl: url.href, directory: "." }).catch((thrown) => thrown);
    expect(error.message).toMatch(/Create that database, or correct DATABASE_URL/);
    expect(error.message).not.toContain(url.password);
  });
});
