import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { rebuildStore, restore, revert } from "../../src/audit/index.js";
import { decide, readRun } from "../../src/runs/index.js";
import { exportStore, importStore, withLease } from "../../src/store/index.js";
import { erase, expectIntact, HOLD_PAY } from "../audit/support.js";
import { contentsOf } from "../support/answers.js";
import { createGroup } from "../support/group.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { createProvider } from "../support/provider.js";
import { HOLDING_CUSTOMERS, newCustomer, SMALL_SHOP } from "../support/small-shop.js";
import { servedProject } from "./helpers.js";
import { paid, read, verdicts } from "./story-helpers.js";

const shared = servedProject();
const TWO = { ...HOLD_PAY, approvals: 2 };
const create = (gate = TWO, more = {}) => createPipeline(shared.project, { key: "id", to: "json", gate, ...more });
const pays = async (p) => (await p.destination()).map(({ pay }) => pay);
const keys = (...ids) => ({ only: { keys: ids.map(String) } });
const by = (name, more = {}) => ({ by: name, ...more });
const refused = (decision, code) => expect(decision).rejects.toMatchObject({ code });
const soFar = ({ approvals = [] }) => approvals.map(({ approvedBy, needed }) => `${approvedBy} of ${needed}`);

async function holding(gate = TWO) {
  const p = await create(gate);
  await p.sync(paid(1, 1, 1));
  return { p, held: await p.sync(paid(2, 2, 2)) };
}

test("two different people must approve, and the API, the log and the views say how far that has come", async () => {
  const { p, held } = await holding({ ...TWO, requireComment: true });
  const tokens = ["ana", "bob"].map((name) => ({ name, role: "approver", token: `${name}-s3cret-t0ken` }));
  const server = await shared.serve([p], { tokens });
  const [ana, bob] = tokens.map(({ token }) => server.as(token));
  const ask = async (client, comment, verb = "approve") =>
    (
      await client.data(
        `mutation ($comment: String) { made: ${verb}Changes(run: "${held.run}", comment: $comment) {
          userErrors { code } decisions { pending approvedBy approvalsNeeded deciderId }
          run { status approvals { needed given { approvedBy byViewer stats { updates } } } plan { nodes { approvedBy } } } } }`,
        { comment },
      )
    ).made;
  for (const verb of ["approve", "reject"])
    expect((await ask(ana, " ", verb)).userErrors).toEqual([{ code: "COMMENT_REQUIRED" }]);
  expect(await ask(ana, "Looks right")).toEqual({
    userErrors: [],
    decisions: [{ pending: true, approvedBy: ["ana"], approvalsNeeded: 2, deciderId: "token:ana" }],
    run: {
      status: "HELD",
      approvals: { needed: 2, given: [{ approvedBy: ["ana"], byViewer: true, stats: { updates: 3 } }] },
      plan: { nodes: Array(3).fill({ approvedBy: ["ana"] }) },
    },
  });
  expect((await ask(ana, "Really")).userErrors).toEqual([{ code: "ALREADY_APPROVED" }]);
  expect(await pays(p)).toEqual([1, 1, 1]);
  expect(await ask(bob, "Agreed")).toMatchObject({
    decisions: [{ pending: false, approvedBy: ["ana", "bob"] }],
    run: { status: "SUCCEEDED", approvals: { given: [] } },
  });
  expect(await pays(p)).toEqual([2, 2, 2]);

  const story = await read(ana, p, "rowHistory(key: 1) { nodes { decisions { verdict decidedBy } } }");
  expect(story.nodes.map(({ decisions }) => verdicts(decisions))).toContainEqual([
    "HELD policy",
    "APPROVED ana",
    "APPROVED bob",
  ]);
  const logged = await shared.project.store.sql`
    select decider_id, approved_by, approvals_needed, pending, comment from rowtrail.decision_history
    where pipeline = ${p.name} and decided_by is not null order by decided_at`.values();
  expect([...logged]).toEqual([
    ["token:ana", ["ana"], 2, true, "Looks right"],
    ["token:bob", ["ana", "bob"], 2, false, "Agreed"],
  ]);
});

test("of overlapping selections, only the changes that have both approvals go", async () => {
  const { p, held } = await holding();
  await p.approve(held, by("ana", keys(1, 2)));
  expect(soFar(await p.approve(held, by("bob", keys(2, 3))))).toEqual(["bob of 2", "ana of 2"]);
  expect(await pays(p)).toEqual([1, 2, 1]);
  expect(soFar(await p.approve(held, by("ana")))).toEqual(["ana of 2"]);
  expect(await pays(p)).toEqual([1, 2, 2]);
  expect((await p.approve(held, by("cy"))).status).toBe("SUCCEEDED");
});

test("an approval lasts through later syncs for just the changes that stay the same", async () => {
  const { p, held } = await holding();
  await p.approve(held, by("ana"));
  const later = await p.sync(paid(2, 9, 2), { reconcile: true });
  expect(later.approvals).toMatchObject([{ approvedBy: ["ana"], stats: stats(0, 2, 0) }]);
  await p.approve(later, by("bob"));
  expect(await pays(p)).toEqual([2, 1, 2]);
  // Back at the value that Ana saw, it is still a change that she didn't.
  expect(soFar(await p.approve(await p.sync(paid(2, 2, 2)), by("bob")))).toEqual(["bob of 2"]);
  await refused(p.approve(held, by("ana")), "NOTHING_TO_DECIDE");
});

test("one rejection undoes the approvals so far, and withheld changes need two again", async () => {
  const { p, held } = await holding();
  const withheld = { only: { state: "WITHHELD" } };
  await p.approve(held, by("ana"));
  expect(await p.reject(held, by("bob"))).toMatchObject({ status: "REJECTED", withheld: 3 });
  expect((await p.approve(held, by("bob", withheld))).approvals).toMatchObject([
    { approvedBy: ["bob"], state: "WITHHELD" },
  ]);
  expect(soFar(await p.reject(held, by("ana", withheld)))).toEqual([]);
  await p.approve(held, by("ana", withheld));
  const later = await p.sync();
  expect(await pays(p)).toEqual([1, 1, 1]);
  await p.approve(later, by("bob", withheld));
  expect(await pays(p)).toEqual([2, 2, 2]);
});

test("a higher setting counts at once, a lower one from the next sync, and neither releases anything", async () => {
  const { p, held } = await holding(HOLD_PAY);
  await p.configure({ gate: { ...TWO, approvals: 3 } });
  await p.approve(held, by("ana"));
  await p.configure({ gate: { mode: "off" } });
  await refused(p.approve(held, by("ana")), "ALREADY_APPROVED");
  expect(soFar(await p.approve(held, by("bob")))).toEqual(["ana,bob of 3"]);
  const later = await p.sync();
  expect([later.status, await pays(p)]).toEqual(["HELD", [1, 1, 1]]);
  await p.approve(later, by("ana"));
  expect(await pays(p)).toEqual([2, 2, 2]);
});

test("what waits its turn meets the settings and the access that hold by then", async () => {
  const { p, held } = await holding(HOLD_PAY);
  const tokens = ["ana", "bob"].map((name) => ({ name, role: "admin", token: `${name}-s3cret-t0ken` }));
  const server = await shared.serve([p], { tokens });
  const ask = ({ token }, mutation) => server.as(token).data(`mutation { it: ${mutation} { userErrors { code } } }`);
  const approval = `approveChanges(run: "${held.run}")`;
  const { store } = shared.project;
  /** Does something once the mutation waits for the pipeline, and gives its refusal. */
  async function waiting(token, mutation, meanwhile) {
    const id = await p.id();
    const [asked] = await withLease(store, id, {}, async () => {
      const asking = ask(token, mutation);
      const wanted = () => store.sql`select from rowtrail.leases where pipeline_id = ${id} and wanted_until > now()`;
      await vi.waitUntil(async () => (await wanted()).length > 0, { timeout: 60_000 });
      await server.reconfigure({ ...server.config, ...meanwhile });
      return [asking];
    });
    return (await asked).it.userErrors[0]?.code;
  }
  const on = `pipeline: "${p.name}"`;
  for (const mutation of [
    approval,
    `eraseRow(${on}, key: 1, reason: "asked")`,
    `restoreSnapshot(${on}, snapshot: 1)`,
  ]) {
    expect(await waiting(tokens[1], mutation, { api: { tokens: [tokens[0]] } }), mutation).toBe("UNAUTHENTICATED");
    await server.reconfigure(server.config);
  }
  await p.configure({ gate: TWO });
  expect(await waiting(tokens[0], approval, { pipelines: [p.config] })).toBeUndefined();
  expect(await pays(p)).toEqual([1, 1, 1]);
  await ask(tokens[1], approval);
  expect(await pays(p)).toEqual([2, 2, 2]);
});

test("one person counts once, whichever way they come in, and two who can be told apart count twice", async () => {
  const { p, held } = await holding({ ...TWO, approvals: 3 });
  await p.approve(held, by("sso:Ana@example.com", { byId: "sso:issuer#1" }));
  await p.approve(held, by("cli:root", { byId: "cli:root" }));
  for (const [name, byId] of [
    ["ana", "token:ana"],
    ["cli:ana", "cli:ana"],
    ["sso:Ana Married", "sso:issuer#1"],
    ["sso:ana@example.com", "sso:issuer#2"],
    ["sso:3 (unverified: ana@example.com)", "sso:issuer#3"],
    ["sso:4 (unverified: root)", "sso:issuer#4"],
    ["local", "local"],
  ])
    await refused(p.approve(held, by(name, { byId })), "ALREADY_APPROVED");
  expect((await p.approve(held, by("sso:ana@example.org", { byId: "sso:issuer#5" }))).status).toBe("SUCCEEDED");
});

test("where each client may get another subject, two count only if they can be told apart", async () => {
  const provider = await createProvider({ ann: { groups: ["admin"] } }, { pairwise: true });
  onTestFinished(provider.close);
  const { p, held } = await holding();
  const server = await shared.serve([p], { api: { oidc: provider.settings() } });
  const signed = (claims) => provider.sign({ groups: ["admin"], azp: "command-line", ...claims });
  const ask = async (credential, mutation) =>
    (await server.as(await credential).data(`mutation { it: ${mutation} { userErrors { code } run { id status } } }`))
      .it;
  const approve = async (credential, run = held.run) => {
    const made = await ask(credential, `approveChanges(run: "${run}")`);
    return made.userErrors[0]?.code ?? made.run.status;
  };
  const session = await provider.signIn(server.url, "ann");
  const verified = (email) => ({ sub: "another", email, email_verified: true });
  expect(await approve(session)).toBe("HELD");
  for (const claims of [{ sub: "another" }, verified("ann@example.com")])
    expect(await approve(signed(claims))).toBe("ALREADY_APPROVED");
  expect(await approve(signed(verified("bob@example.com")))).toBe("SUCCEEDED");

  const { run } = await ask(session, `restoreSnapshot(pipeline: "${p.name}", snapshot: 1)`);
  expect(await approve(signed({ sub: "another" }), run.id)).toBe("OWN_RESTORE");
  const entra = (oid, azp) => approve(signed({ tid: "t", oid, azp, sub: `${oid} at ${azp}` }), run.id);
  expect([await entra("bob", "one"), await entra("bob", "two"), await entra("cy", "two")]).toEqual([
    "HELD",
    "ALREADY_APPROVED",
    "SUCCEEDED",
  ]);
});

test("the author of a restore or a revert isn't one of the two, also with the gate off", async () => {
  const p = await create({ mode: "off", approvals: 2 });
  await p.sync(paid(1));
  const { run } = await p.sync(paid(2));
  const author = { by: "ana", byId: "token:ana" };
  const { store } = shared.project;
  const reverting = { run: (await revert(store, p.config, { run, ...author })).id };
  await refused(p.approve(reverting, author), "OWN_RESTORE");
  expect((await p.reject(reverting, author)).status).toBe("REJECTED");
  const restoring = { run: (await restore(store, p.config, { snapshot: 1, ...author })).id };
  await p.configure({ gate: {} });
  expect((await p.approve(restoring, by("bob"))).status).toBe("HELD");
  await refused(p.approve(restoring, { by: "cli:ana", byId: "cli:ana" }), "OWN_RESTORE");
  expect(await pays(p)).toEqual([2]);
  await p.approve(restoring, by("cy"));
  expect(await pays(p)).toEqual([1]);
});

test("one approval doesn't reset what the gate remembers", async () => {
  const p = await create({ approvals: 2 });
  await p.sync(numbered(100));
  for (const count of [92, 84, 77]) await p.sync(numbered(count));
  await p.approve(await p.sync(numbered(72)), by("ana"));
  await p.sync(numbered(77));
  expect((await p.sync(numbered(72))).reasons).toContainEqual(
    expect.stringMatching("shrink to 72 rows from a recent 100"),
  );
});

test("a column hold needs two as well, keeps an approval through a sync, and isn't lifted by one rejection", async () => {
  const p = await create();
  await p.sync([{ id: 1, pay: 1, "no\0te": "a" }]);
  await p.reject(await p.sync(paid(1)), by("ana"));
  await p.approve(await p.sync(), by("ana"));
  const later = await p.sync();
  expect(later).toMatchObject({ status: "HELD", approvals: [{ approvedBy: ["ana"], columnHolds: 1 }] });
  await refused(p.approve(later, by("ana")), "ALREADY_APPROVED");
  expect((await p.approve(later, by("bob"))).status).toBe("SUCCEEDED");
  expect((await p.sync()).status).toBe("SUCCEEDED");
});

test("a rename goes along with each approval, and nothing is delivered before it has two", async () => {
  const p = await create();
  await p.sync(paid(1, 1));
  await p.configure({ renamedColumns: { wage: "pay" } });
  const held = await p.sync(numbered(2, () => ({ wage: 2 })));
  await p.approve(held, by("ana", keys(1)));
  expect(await p.destination()).toEqual(paid(1, 1));
  await p.approve(held, by("bob", keys(1)));
  expect(await p.destination()).toEqual(numbered(2, (id) => ({ wage: id === 1 ? 2 : 1 })));
});

test("an erasure takes the first approver's comment if it mentions the row, and leaves the approval of the others", async () => {
  const p = await create();
  const rows = (pay) => ["ann.lee", "bo.ek"].map((id) => ({ id, pay }));
  await p.sync(rows(1));
  const held = await p.sync(rows(2));
  await p.approve(held, by("ana", { comment: "I rang ann.lee" }));
  await erase(shared.project, p, "ann.lee");
  expect(JSON.stringify(await p.events())).not.toContain("ann.lee");
  await p.approve(held, by("bob"));
  expect(await p.destination()).toEqual([{ id: "bo.ek", pay: 2 }]);
});

describe.runIf(hasPostgres)("in a database", () => {
  let g;
  afterAll(() => g?.close());

  test("a delivery cascades no further than both approvers saw", async () => {
    const p = await create({ approvals: 2 }, { to: "table" });
    const run = (text) => shared.project.database.sql.unsafe(text.replaceAll("@", p.name));
    await p.sync(numbered(4));
    await run("create table @_child (parent int references @_out on delete cascade); insert into @_child values (4)");
    await p.approve(await p.sync(numbered(3)), by("ana"));
    await run("insert into @_child values (4)");
    const again = await p.approve(await p.sync(), by("bob"));
    expect([again.status, soFar(again), (await p.destination()).length]).toEqual(["HELD", [], 4]);
    await p.approve(again, by("ana"));
    expect((await p.approve(again, by("bob"))).status).toBe("SUCCEEDED");
  });

  test("a change with two approvals waits for one that it needs, until that has two", async () => {
    g = await createGroup(shared.project, SMALL_SHOP, { ...HOLDING_CUSTOMERS, gate: { approvals: 2 } });
    const first = await g.sync();
    await g.approve(first, by("ana"));
    await g.approve(first, by("bob"));
    const held = await g.sync(newCustomer(31));
    await refused(g.approve(g.of(held, "invoice"), by("ana")), "NEEDS_MORE");
    await g.approve(g.of(held, "customer"), by("ana"));
    expect(soFar(await g.approve(g.of(held, "invoice"), by("ana")))).toEqual(["ana of 2", "ana of 2"]);

    const later = await g.sync("update customer set email = 'other' where id = 31");
    const waiting = await g.approve(g.of(later, "invoice"), by("bob", { withNeeded: true }));
    expect([waiting.status, ...soFar(waiting)]).toEqual(["HELD", "bob of 2", "ana,bob of 2"]);
    expect(await g.ids("invoice")).not.toContain(31);
    expect(await g.approve(later, by("ana"))).toMatchObject({ error: null, held: 1 });
    expect([await g.ids("invoice"), await g.ids("line")].map((ids) => ids.at(-1))).toEqual([31, 30]);
  });
});

test("all of that verifies, and is rebuilt from the log as it is", async () => {
  await expectIntact(shared.project);
  const before = await contentsOf(shared.project.store);
  await rebuildStore(shared.project.store);
  expect(await contentsOf(shared.project.store)).toEqual(before);
});

test("a backup keeps the approvals so far", async () => {
  const { p, held } = await holding();
  await p.approve(held, by("ana"));
  const [path, copy] = [join(shared.project.directory, "backup"), await createProject()];
  onTestFinished(copy.close);
  await exportStore(shared.project.store, path);
  await importStore(copy.store, path);
  const run = await readRun(copy.store.sql, held.run);
  const approve = (name) => decide(copy.store, p.config, run, { verdict: "APPROVED", by: name });
  await refused(approve("ana"), "ALREADY_APPROVED");
  expect([(await approve("bob")).status, await pays(p)]).toEqual(["SUCCEEDED", [2, 2, 2]]);
});
