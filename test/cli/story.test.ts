import { afterAll, beforeAll, expect, test } from "vitest";
import { restore } from "../../src/audit/index.js";
import { HOLD_PAY } from "../audit/support.js";
import { createPipeline } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { rowtrail, start } from "./command.js";

let project;
let p;
const rows = (...pays) => pays.map((pay, at) => ({ id: at + 1, pay }));
const run = (words) =>
  rowtrail(
    project,
    words.map((word) => word.replace("NAME", p.name)),
  );
const text = async (...words) => (await run(words)).stdout;
const json = async (...words) => (await run([...words, "--json"])).lines();
const brief = (changes) => changes.map(({ kind, key, after }) => `${kind} ${key.id} ${after?.pay ?? "-"}`);

// On the embedded store, so that these queries are tried there too.
beforeAll(async () => {
  project = await createProject({ embedded: true });
  p = await createPipeline(project, { key: "id", to: "json", gate: HOLD_PAY });
  project.write(`${p.name}_out.json`, JSON.stringify([...rows(1, 1), { id: 9, pay: 9 }]));
  await p.sync(rows(1, 1));
  await p.reject(await p.sync(rows(2, 1)), { by: "ann", comment: "Too\u001bmuch" });
  await p.approve(await p.sync(rows(3, 1)), { by: "bob" });
  await p.approve({ run: (await restore(project.store, p.config, { snapshot: 0, by: "test" })).id }, { by: "cy" });
  await p.approve(await p.sync(rows(4, 1)), { by: "bob" });
});
afterAll(() => project.close());

test("history has every decision, and restores in their places", async () => {
  const story = await json("history", "NAME", "1");
  expect(story.map(({ decisions, restores }) => [decisions.map((each) => each.decidedBy), brief(restores)])).toEqual([
    [[], []],
    [[null, "ann"], []],
    [[null, "bob"], ["UPDATE 1 1"]],
    [[null, "bob"], []],
  ]);
  expect(await text("history", "NAME", "1")).toMatch(
    /snapshot 2.*rejected by ann at .*"Too\\u001bmuch".*snapshot 3.*restored .*3 → 1\n {2}approved by cy.*snapshot 4/s,
  );
  expect(await text("history", "NAME", "9")).toMatch(/^\+ ADD id=9 +restored /);
});

test("blame shows each cell's change and who let it through, at any moment", async () => {
  expect(await text("blame", "NAME", "1")).toMatch(
    /^id=1 in snapshot 4\n.*\npay +4 +\S+ \S+ UTC +4 +.*approved by bob/s,
  );
  const [{ cells }] = await json("blame", "NAME", "1", "--at", "2");
  expect(cells[1]).toMatchObject({ column: "pay", value: 2, event: { snapshot: 2 }, delivery: null });
  expect(await run(["blame", "NAME", "7"])).toMatchObject({ status: 1, stderr: expect.stringContaining("--at") });
});

test("decisions are listed, with what they covered on request", async () => {
  const [rejection, ...others] = await json("decisions", "--by", "ann", "--verdict", "rejected", "--changes");
  expect([brief(rejection.changes), others]).toEqual([["UPDATE 1 2"], []]);
  expect(await text("decisions", "--id", rejection.id, "--changes")).toMatch(/1 update rejected by ann.*pay +1 → 2/s);
  expect(await text("decisions", "NAME", "--limit", "1")).toMatch(/approved +bob +1 update\n.*newest 1/);
});

test("changes are filtered, and a filter that can't match is an error", async () => {
  const filters = ["--where-before", "pay >= 2", "--where-after", "pay < 4"];
  expect(brief(await json("changes", ...filters))).toEqual(["UPDATE 1 3"]);
  expect(await text("changes", "NAME", "--kind", "add", "--limit", "1")).toMatch(/^\+ ADD id=1 .*first 1/s);
  expect((await run(["changes", "--where-after", "pya = 1"])).stderr).toContain('"pay"');
  expect((await run(["changes", "--follow"])).status).toBe(2);
});

test("delivered changes go on from a cursor, and are followed until the command is stopped", async () => {
  const first = await json("changes", "NAME", "--delivered", "--key", "1", "--limit", "2");
  expect([brief(first), first[1].restore]).toEqual([["UPDATE 1 3", "UPDATE 1 1"], true]);
  const words = ["changes", "--delivered", "--after", first[1].cursor, "--kind", "update", "--follow", "--json"];
  const following = start(project, words);
  await following.sees(/"pay":4/);
  await p.approve(await p.sync(rows(5, 1)));
  await following.sees(/"pay":5/);
  const { status, lines } = await following.stop();
  expect([status, brief(lines())]).toEqual([0, ["UPDATE 1 4", "UPDATE 1 5"]]);
});
