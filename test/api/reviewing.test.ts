// A decision covers what its maker was shown, and says what it does.
import { expect, test } from "vitest";
import { withLease } from "../../src/store/index.js";
import { expectIntact, HOLD_PAY } from "../audit/support.js";
import { createGroup } from "../support/group.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createServer } from "../support/server.js";
import { HOLDING_CUSTOMERS, newCustomer, SMALL_SHOP } from "../support/small-shop.js";
import { eventually, servedProject } from "./helpers.js";
import { paid, read } from "./story-helpers.js";

const shared = servedProject();
const create = (gate = HOLD_PAY) => createPipeline(shared.project, { key: "id", to: "json", gate });
const pays = async (p) => (await p.destination()).map(({ pay }) => pay);
const WITHHELD = { state: "WITHHELD" };

async function holding(options) {
  const p = await create();
  await p.sync(paid(1, 1, 1));
  return { p, held: await p.sync(paid(2, 2, 2)), server: await shared.serve([p], options) };
}

const PREVIEW = `query ($run: ID!, $verdict: PersonVerdict!, $only: ChangeSelection, $shown: String) { run(id: $run) {
  decisionPreview(verdict: $verdict, only: $only, shown: $shown) { shown parts { needed columnHolds { reason effect } }
    changes { nodes { change { key } } } needed: changes(needed: true) { nodes { pipeline { name } change { key } } } } } }`;
const preview = async (client, { run }, more) =>
  (await client.data(PREVIEW, { run, verdict: "APPROVED", ...more })).run.decisionPreview;
const idsIn = ({ nodes }) => nodes.map(({ change }) => change.key.id);

const APPROVE = `mutation ($run: ID!, $only: ChangeSelection, $shown: String, $ticket: String, $withNeeded: Boolean) {
  made: approveChanges(run: $run, only: $only, shown: $shown, ticket: $ticket, withNeeded: $withNeeded) { userErrors { code } } }`;
const codeOf = async (result) => (await result).made.userErrors[0]?.code;
const approve = (client, { run }, more) => codeOf(client.data(APPROVE, { run, ...more }));
const withdraw = (client, { run }, ticket) =>
  codeOf(
    client.data(`mutation { made: withdrawDecision(run: "${run}", ticket: "${ticket}") { userErrors { code } } }`),
  );

test("an approval that waits its turn can be withdrawn through any server, by its maker, until it is made", async () => {
  const tokens = ["ana", "bob"].map((name) => ({ name, role: "approver", token: `${name}-s3cret-t0ken` }));
  const { p, held, server } = await holding({ tokens });
  const other = await shared.serve([p], { tokens });
  const [ana, elsewhere, bob] = [server.as(tokens[0].token), other.as(tokens[0].token), other.as(tokens[1].token)];
  const { store } = shared.project;
  await withLease(store, await p.id(), {}, async ({ pipelineId }) => {
    const waiting = approve(ana, held, { ticket: "a" });
    await eventually(async () =>
      expect(
        await store.sql`select from rowtrail.leases where pipeline_id = ${pipelineId} and wanted_until is not null`,
      ).toHaveLength(1),
    );
    expect(await withdraw(elsewhere, held, "a")).toBeUndefined();
    expect(await waiting).toBe("WITHDRAWN");
  });
  // A withdrawal may overtake its decision.
  await withdraw(ana, held, "b");
  expect(await approve(ana, held, { ticket: "b" })).toBe("WITHDRAWN");
  expect(await pays(p)).toEqual([1, 1, 1]);

  await withdraw(bob, held, "c");
  expect(await approve(ana, held, { ticket: "c", only: { keys: [1] } })).toBeUndefined();
  expect(await withdraw(ana, held, "c")).toBe("TOO_LATE");
  expect(await approve(ana, held, { ticket: "c" })).toBe("ALREADY_DECIDED");
  expect(await pays(p)).toEqual([2, 1, 1]);
  await expectIntact(shared.project, p);
});

test("approving all that is withheld leaves what a colleague rejects meanwhile, and outlasts a sync", async () => {
  const { p, held, server } = await holding();
  await p.reject(held, { only: { keys: ["1", "2"] } });
  const { shown, changes } = await preview(server, held, { only: WITHHELD });
  expect(idsIn(changes)).toEqual([1, 2]);
  await p.reject(held);
  await p.reject(await p.sync(paid(2, 5, 2)));
  expect(idsIn((await preview(server, held, { only: WITHHELD, shown })).changes)).toEqual([1]);
  expect(await approve(server, held, { only: WITHHELD, shown: "nonsense" })).toBe("BAD_CURSOR");
  expect(await approve(server, held, { only: WITHHELD, shown })).toBeUndefined();
  expect(await pays(p)).toEqual([2, 1, 1]);
});

test("a preview has the column hold that goes along, and one that it lacked stays held", async () => {
  const p = await create();
  await p.sync(numbered(2, () => ({ pay: 1, note: "a" })));
  const held = await p.sync(paid(2, 2));
  const server = await shared.serve([p]);
  const only = { keys: [1] };
  const { shown, parts } = await preview(server, held, { only });
  expect(parts).toEqual([{ needed: false, columnHolds: [] }]);
  await p.approve(held, { only: { keys: ["2"] } });
  expect((await preview(server, held, { only, verdict: "REJECTED" })).parts[0].columnHolds).toEqual([
    { reason: 'The column "note" is gone from the source', effect: expect.stringMatching("doesn't stop the change") },
  ]);
  await approve(server, held, { only, shown });
  expect([await pays(p), (await p.holds()).heldRun?.id]).toEqual([[2, 2], held.run]);
  expect([(await p.reject(held)).status, (await p.sync()).status]).toEqual(["REJECTED", "SUCCEEDED"]);
});

test.runIf(hasPostgres)(
  "a preview lists what goes along by dependency, and no other version of that does",
  async ({ onTestFinished }) => {
    const g = await createGroup(shared.project, SMALL_SHOP, HOLDING_CUSTOMERS);
    await g.approve(await g.sync());
    const line = g.of(await g.sync(`${newCustomer(31)}; ${newCustomer(32)}`), "line");
    const server = await createServer(shared.project, g.all);
    onTestFinished(() => server.close().then(g.close));
    const only = { keys: [32] };
    const { shown, needed } = await preview(server, line, { only });
    expect(needed.nodes.map(({ pipeline, change }) => `${pipeline.name} ${change.key.id}`).sort()).toEqual([
      `${g.name}.customer 32`,
      `${g.name}.invoice 32`,
    ]);
    await g.sync("update customer set email = 'unseen' where id = 32");
    expect(await approve(server, line, { only, shown, withNeeded: true })).toBe("NEEDS_MORE");
    const anew = await preview(server, line, { only });
    expect(await approve(server, line, { only, shown: anew.shown, withNeeded: true })).toBeUndefined();
    expect((await g.ids("customer")).slice(-2)).toEqual([30, 32]);
  },
);

test("a hold has only its current reasons when the source partly returns", async () => {
  const p = await create({});
  await p.sync(numbered(40));
  const server = await shared.serve([p]);
  async function reasonsAfter(count) {
    const reported = (await p.sync(numbered(count))).reasons;
    const { reasons, plan } = await read(server, p, "heldRun { reasons plan { nodes { reasons } } }");
    return [...new Set([...reported, ...reasons, ...plan.nodes.flatMap((change) => change.reasons)])];
  }
  expect(await reasonsAfter(0)).toContain("The source is empty, and the destination has 40 rows");
  expect(await reasonsAfter(25)).toEqual(["15 of 40 rows would be deleted (limit 10%)"]);
  expect(await reasonsAfter(39)).toEqual(["An earlier sync held this, and nobody has released it"]);
  await expectIntact(shared.project, p);
});

test("a run's work leaves out the wait for review, and a cancelled run says who cancelled it", async () => {
  const { p, held, server } = await holding();
  const before = await read(server, p, "lastRun { workMilliseconds }");
  await new Promise((resolve) => setTimeout(resolve, 50));
  const approving = Date.now();
  await p.approve(held);
  const added = (await read(server, p, "lastRun { workMilliseconds }")).workMilliseconds - before.workMilliseconds;
  expect(added).toBeGreaterThan(0);
  expect(added).toBeLessThanOrEqual(Date.now() - approving);
  const { triggerSync } = await server.data(
    `mutation { triggerSync(pipeline: "${p.name}") { run { id triggeredBy } } }`,
  );
  const { cancelRun } = await server.data(
    `mutation { cancelRun(run: "${triggerSync.run.id}") { run { cancelledBy } } }`,
  );
  expect(cancelRun.run.cancelledBy).toBe(triggerSync.run.triggeredBy);
});

test("a plan is searched by key or by value, before or after, and the log keeps no such text", async () => {
  const p = await create({ rules: [{ name: "all", action: "hold", kinds: ["UPDATE", "DELETE"] }] });
  const named = (...names) => names.map((name, at) => ({ id: 101 + at, name, none: null }));
  await p.sync(named("Åsa Öberg", 'say "a.c", 5%', "abc\nx", "C:\\new", "gone"));
  const held = await p.sync(named("Asa", "said", "annulled", "drive"));
  const server = await shared.serve([p]);
  const SEARCH = `query ($only: ChangeSelection!) { run(id: "${held.run}") {
    plan(only: $only) { nodes { change { key } } } planStats(only: $only) { updates deletes } } }`;
  for (const [search, ids] of Object.entries({
    103: [103],
    "åsa ö": [101],
    ANNUL: [103],
    GONE: [105],
    "a.c": [102],
    '"': [102],
    ",": [102],
    "%": [102],
    null: [103],
    nx: [],
    "\\n": [104],
    "c\nx": [103],
    "[": [],
    "\0|": [],
  })) {
    const { plan, planStats } = (await server.data(SEARCH, { only: { search } })).run;
    expect([idsIn(plan), planStats.updates + planStats.deletes], search).toEqual([ids, ids.length]);
  }
  expect(await server.code(SEARCH, { only: { search: "x".repeat(201) } })).toBe("BAD_FILTER");
  await approve(server, held, { only: { search: "annulled" } });
  expect((await p.destination()).map(({ name }) => name).slice(2)).toEqual(["annulled", "C:\\new", "gone"]);
  expect(JSON.stringify(await p.events())).not.toContain("annulled");
});

test("a search finds a key of several columns, and a value that only the destination has", async () => {
  const p = await createPipeline(shared.project, { key: ["org", "id"], to: "json", gate: { mode: "manual" } });
  const rows = (name) => [1, 2].map((id) => ({ org: "a", id, name: `${name} ${id}` }));
  shared.project.write(`${p.name}_out.json`, JSON.stringify(rows("Found")));
  await p.sync(rows("new"));
  const server = await shared.serve([p]);
  for (const [search, id] of Object.entries({ "a|2": 2, "found 1": 1 })) {
    const { plan } = await read(
      server,
      p,
      `heldRun { plan(only: {search: "${search}"}) { nodes { change { key } } } }`,
    );
    expect(idsIn(plan)).toEqual([id]);
  }
});
