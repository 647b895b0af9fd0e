import { expect, test } from "vitest";
import { tamperWith } from "../audit/support.js";
import { createGroup } from "../support/group.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createServer } from "../support/server.js";
import { eventually, servedProject } from "./helpers.js";
import { paid } from "./story-helpers.js";

const shared = servedProject();
const VERIFY = `mutation ($name: String!, $head: String) {
  verify(pipeline: $name, head: $head) { pipeline { name } intact head problem tables { intact head } } }`;

test("verify gives a head that stays valid, and misses one that the log never had", async () => {
  const p = await createPipeline(shared.project, { key: "id" });
  await p.sync(paid(1));
  const server = await shared.serve([p]);
  const verify = async (head) => (await server.data(VERIFY, { name: p.name, head })).verify;
  const head = (await p.events()).at(-1).hash.toString("hex");
  expect(await verify()).toEqual({ pipeline: { name: p.name }, intact: true, head, problem: null, tables: [] });
  await p.sync(paid(2));
  expect((await verify(head)).intact).toBe(true);
  expect(await verify("0".repeat(64))).toMatchObject({
    intact: false,
    head: null,
    problem: expect.stringContaining("head"),
  });
  for (const bad of ["", `other=${head}`])
    expect(await server.code(VERIFY, { name: p.name, head: bad })).toBe("BAD_USAGE");
});

test.skipIf(!hasPostgres)("a group is intact only if its tables are", async () => {
  const g = await createGroup(shared.project, "create table a as select 1 as id; create table b as select 1 as id");
  await g.sync();
  const server = await createServer(shared.project, g.all);
  await tamperWith(
    shared.project,
    `update row_versions set data = '["2"]' where pipeline_id = ${(await g.pipeline("b")).id}`,
  );
  expect((await server.data(VERIFY, { name: g.name })).verify).toMatchObject({
    intact: false,
    problem: expect.stringContaining(`${g.name}.b`),
    tables: [
      { intact: true, head: expect.any(String) },
      { intact: false, head: null },
    ],
  });
  await server.close();
  await g.close();
});

test.skipIf(!hasPostgres)("requests wait for each other, and one whose client has left isn't read", async () => {
  const p = await createPipeline(shared.project, { key: "id" });
  await p.sync(paid(1));
  const server = await shared.serve([p]);
  const { sql } = shared.project.store;
  let started = 0;
  sql.options.debug = (_connection, text) => {
    if (/select id, name, group_id, key_columns/.test(text)) started++;
  };
  const leaving = new AbortController();
  let answers;
  await sql.begin(async (tx) => {
    await tx`lock table rowtrail.row_versions`;
    const first = server.data(VERIFY, { name: p.name });
    await eventually(() => expect(started).toBe(1));
    const second = server.post(VERIFY, { name: p.name }, { signal: leaving.signal }).catch(() => {});
    answers = Promise.all([first, server.data(VERIFY, { name: p.name })]);
    await server.data("{ pipelines { name } }");
    leaving.abort();
    await second;
    await server.data("{ pipelines { name } }");
    expect(started).toBe(1);
  });
  expect((await answers).map(({ verify }) => verify.intact)).toEqual([true, true]);
  expect(started).toBe(2);
  sql.options.debug = false;
  expect(server.log.filter(({ level }) => level >= 50)).toEqual([]);
});
