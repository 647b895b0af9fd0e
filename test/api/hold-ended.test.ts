import { expect, test } from "vitest";
import { HOLD_PAY } from "../audit/support.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { servedProject } from "./helpers.js";

const shared = servedProject();

const paid = (...pays) => numbered(pays.length, (id) => ({ pay: pays[id - 1], team: "north" }));
const NONE = stats(0, 0, 0);

async function synced() {
  const p = await createPipeline(shared.project, { to: "json", gate: HOLD_PAY });
  await p.sync(paid(1, 1, 1));
  const server = await shared.serve([p]);
  async function endings() {
    const { pipeline } =
      await server.data(`{ pipeline(name: "${p.name}") { events(first: 1000) { nodes { ... on HoldEnded {
      cause columns run { id } held { inserts updates deletes } withheld { inserts updates deletes } } } } } }`);
    return pipeline.events.nodes.filter(({ cause }) => cause);
  }
  return { p, server, endings };
}

test("a source that changes back ends a hold, and one that changes further doesn't", async () => {
  const { p, endings } = await synced();
  await p.reject(await p.sync(paid(2, 2, 2)), { only: { keys: ["3"] } });
  await p.sync(paid(3, 2, 2));
  expect(await endings()).toEqual([]);
  const { run } = await p.sync(paid(3, 1, 1));
  expect(await endings()).toEqual([
    { cause: "NO_DIFFERENCE", run: { id: run }, held: stats(0, 1, 0), withheld: stats(0, 1, 0), columns: [] },
  ]);
});

test("a column that comes back ends its hold", async () => {
  const { p, endings } = await synced();
  expect((await p.sync(numbered(3, () => ({ pay: 1 })))).status).toBe("HELD");
  const { run, status } = await p.sync(paid(1, 1, 1));
  expect(status).toBe("SUCCEEDED");
  expect(await endings()).toMatchObject([
    { cause: "NO_DIFFERENCE", run: { id: run }, withheld: NONE, columns: ["team"] },
  ]);
});

test("an erasure ends the hold of its row, and a decision ends one without the event", async () => {
  const { p, server, endings } = await synced();
  const held = await p.sync(paid(2, 2, 1));
  await server.data(`mutation { eraseRow(pipeline: "${p.name}", key: 1, reason: "Asked") { userErrors { code } } }`);
  await p.approve(held);
  expect(await endings()).toEqual([
    { cause: "ERASED", run: { id: held.run }, held: stats(0, 1, 0), withheld: NONE, columns: [] },
  ]);
});
