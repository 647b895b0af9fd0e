import { expect, test } from "vitest";
import { rowtrail } from "../cli/command.js";
import { createPipeline } from "../support/pipeline.js";
import { allPages, rowsOf, servedProject } from "./helpers.js";

const shared = servedProject();
const FOUND = rowsOf(3, (id) => ({ own: `theirs ${id}` }));

async function adopted() {
  const p = await createPipeline(shared.project, { to: "json" });
  shared.project.write(`${p.name}_out.json`, JSON.stringify(FOUND));
  await p.sync(rowsOf(2, () => ({ name: "ours" })));
  return p;
}

test("the API shows a copy to those who may read rows, and restores snapshot 0 by key", async () => {
  const p = await adopted();
  const tokens = [
    { name: "boss", role: "admin", token: "admin-token" },
    { name: "wall", role: "monitor", token: "monitor-token" },
  ];
  const server = await shared.serve([p], { tokens });
  const [admin, monitor] = [server.as("admin-token"), server.as("monitor-token")];
  const { pipeline } = await monitor.data(
    `{ pipeline(name: "${p.name}") { copies { nodes { number cause table rowCount } } } }`,
  );
  expect(pipeline.copies.nodes).toMatchObject([{ cause: "FOUND", table: "out", rowCount: 3 }]);
  const rows = `query ($after: String) { pipeline(name: "${p.name}") { copy(number: ${pipeline.copies.nodes[0].number}) {
    rows(first: 2, after: $after) { nodes { values } pageInfo { hasNextPage endCursor } } } } }`;
  expect(await allPages(admin, rows, (data) => data.pipeline.copy.rows)).toEqual({
    nodes: FOUND.map((values) => ({ values })),
    pages: 2,
  });
  expect(await monitor.code(rows)).toBe("FORBIDDEN");

  const { restoreSnapshot } =
    await admin.data(`mutation { restoreSnapshot(pipeline: "${p.name}", snapshot: 0, keys: [3]) {
    run { id restoredSnapshot plan(only: {keys: [3]}) { nodes { change { kind key after hashAfter } } } } } }`);
  expect(restoreSnapshot.run).toMatchObject({
    restoredSnapshot: 0,
    plan: { nodes: [{ change: { kind: "ADD", key: { id: 3 }, after: FOUND[2] } }] },
  });
});

test("the command line lists and prints a copy, and restores snapshot 0", async () => {
  const p = await adopted();
  const [{ copy }] = (await rowtrail(shared.project, `copies ${p.name} --json`)).lines();
  expect((await rowtrail(shared.project, `copies ${p.name} ${copy}`)).lines()).toEqual(FOUND);
  const restoring = await rowtrail(shared.project, `restore ${p.name} 0 --json`);
  expect(restoring.status).toBe(3);
  await p.approve(restoring.lines()[0]);
  expect(await p.destination()).toEqual(FOUND);
});
