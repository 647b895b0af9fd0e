import { expect, test } from "vitest";
import { erase, HOLD_PAY } from "../audit/support.js";
import { createPipeline } from "../support/pipeline.js";
import { allPages, servedProject } from "./helpers.js";
import { paid, read, thisMoment, verdicts } from "./story-helpers.js";

const shared = servedProject();

async function gated() {
  const p = await createPipeline(shared.project, { key: "id", to: "json", gate: HOLD_PAY });
  return { p, server: await shared.serve([p]) };
}

const decisionsOnRow = async (server, p, key) =>
  (
    await read(server, p, `rowHistory(key: ${key}) { nodes { decisions { verdict decidedBy } outcome { state } } }`)
  ).nodes.map(({ decisions, outcome }) => [...verdicts(decisions), outcome?.state ?? "none"].join(", "));

test("a rejection stays in a row's story when the source changes back, or someone approves after all", async () => {
  const { p, server } = await gated();
  await p.sync(paid(1, 1, 1));
  await p.reject(await p.sync(paid(2, 2, 2)), { only: { keys: ["1", "2"] } });
  const later = await p.sync(paid(1, 2, 3));
  await p.approve(later, { by: "boss", only: { keys: ["2"] } });
  const added = "APPROVED policy, DELIVERED";
  expect(await decisionsOnRow(server, p, 1)).toEqual([added, "HELD policy, REJECTED reviewer, none", "none"]);
  expect(await decisionsOnRow(server, p, 2)).toEqual([
    added,
    "HELD policy, REJECTED reviewer, APPROVED boss, DELIVERED",
  ]);
  expect(await decisionsOnRow(server, p, 3)).toEqual([added, "HELD policy, none", "HELD policy, HELD"]);
});

test("a hold is one decision however often it is planned anew, and a later repair is none of the change's", async () => {
  const { p, server } = await gated();
  const edit = (pay) => shared.project.write(`${p.name}_out.json`, JSON.stringify(paid(pay)));
  await p.sync(paid(1));
  await p.sync(paid(2));
  await p.sync();
  edit(7);
  await p.approve(await p.sync());
  edit(8);
  await p.reject(await p.sync());
  expect((await decisionsOnRow(server, p, 1))[1]).toBe("HELD policy, APPROVED reviewer, DELIVERED");
});

test("a decision lists exactly what it covered, after splits, later decisions and erasures", async () => {
  const { p, server } = await gated();
  await p.sync(paid(1, 1, 1, 1));
  await p.reject(await p.sync(paid(2, 2, 2, 1)), { only: { keys: ["1"] } });
  const later = await p.sync(paid(2, 3, 2, 2));
  await p.approve(later, { only: { keys: ["3"] } });
  await p.approve(later);
  async function covered() {
    const { nodes } = await read(
      server,
      p,
      "decisions { nodes { verdict changesNoLongerKept changes { nodes { key after } } } }",
    );
    return nodes.reverse().map(({ verdict, changes, changesNoLongerKept: gone }) => {
      const shown = changes.nodes.map(({ key, after }) => `${key.id}=${after.pay}`).sort();
      return [verdict, ...shown, ...(gone ? [`and ${gone}`] : [])].join(" ");
    });
  }
  expect(await covered()).toEqual([
    "APPROVED 1=1 2=1 3=1 4=1",
    "HELD 1=2 2=2 3=2",
    "REJECTED 1=2",
    "HELD 2=3 3=2 4=2",
    "APPROVED 3=2",
    "APPROVED 2=3 4=2",
  ]);
  const paged = `query ($after: String) { pipeline(name: "${p.name}") { decisions(first: 1) { nodes {
    changes(first: 1, after: $after) { nodes { key } pageInfo { hasNextPage endCursor } } } } } }`;
  expect((await allPages(server, paged, ({ pipeline }) => pipeline.decisions.nodes[0].changes)).pages).toBe(2);
  await erase(shared.project, p, 2);
  expect((await covered()).slice(1, 4)).toEqual(["HELD 1=2 3=2 and 1", "REJECTED 1=2", "HELD 3=2 4=2 and 1"]);
});

test("decisions are found across pipelines by person, verdict and time", async () => {
  const [{ p: a }, { p: b, server }] = [await gated(), await gated()];
  for (const p of [a, b]) await p.sync(paid(1));
  await a.reject(await a.sync(paid(2)), { by: "ann" });
  const between = (await thisMoment()).toISOString();
  await b.reject(await b.sync(paid(2)), { by: "ann" });
  await b.approve(await b.sync(paid(3)), { by: "ann" });
  await a.reject(await a.sync(paid(3)), { by: "bob" });
  async function found(args) {
    const query = `query ($after: String) { decisions(${args}, first: 1, after: $after) {
      nodes { verdict pipeline { name } } pageInfo { hasNextPage endCursor } } }`;
    const { nodes } = await allPages(server, query, (data) => data.decisions);
    return nodes.map(({ verdict, pipeline }) => `${verdict} ${pipeline.name === a.name ? "a" : "b"}`);
  }
  expect(await found('by: "ann"')).toEqual(["APPROVED b", "REJECTED b", "REJECTED a"]);
  expect(await found(`by: "ann", verdict: REJECTED, since: "${between}"`)).toEqual(["REJECTED b"]);
  expect(await found(`pipelines: ["${a.name}"], until: "${between}"`)).toEqual(["REJECTED a", "HELD a", "APPROVED a"]);
  expect(await found('by: "\\u0000"')).toEqual([]);
  expect(await server.code('{ decisions(pipelines: ["nope"]) { nodes { id } } }')).toBe("PIPELINE_NOT_FOUND");
});
