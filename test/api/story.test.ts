import { describe, expect, onTestFinished, test } from "vitest";
import { restore } from "../../src/audit/index.js";
import { HOLD_PAY } from "../audit/support.js";
import { rowtrail } from "../cli/command.js";
import { createGroup } from "../support/group.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createServer } from "../support/server.js";
import { allPages, servedProject } from "./helpers.js";
import { on, paid, pruneBefore, read, thisMoment } from "./story-helpers.js";

const shared = servedProject();

async function served(settings) {
  const p = await createPipeline(shared.project, { key: "id", ...settings });
  return { p, server: await shared.serve([p]) };
}

const EVENTS = `nodes { snapshotNumber pipeline { name } change { kind key fields { column before after } } }
  pageInfo { hasNextPage endCursor }`;

/** Every event of a list, read two at a time. */
async function listed(server, p, list, args) {
  const query = `query ($after: String) ${on(p, `list: ${list}(${args}, first: 2, after: $after) { ${EVENTS} }`)}`;
  return (await allPages(server, query, ({ pipeline }) => pipeline.list)).nodes;
}

const told = (events) =>
  events.map(({ snapshotNumber, change: { kind, fields } }) => {
    const changed = kind === "UPDATE" ? fields.map(({ column, before, after }) => `${column}:${before}>${after}`) : [];
    return [snapshotNumber, kind, ...changed].join(" ");
  });

async function blamed(server, p, key, snapshot = "snapshot") {
  const cell = "column event { snapshotNumber } delivery { change { after } decision { decidedBy } }";
  const { row } = await read(server, p, `${snapshot} { row(key: ${key}) { blame { ${cell} } } }`);
  const each = (pick) => Object.fromEntries(row.blame.map((cell) => [cell.column, pick(cell)]));
  return {
    snapshots: each(({ event }) => event?.snapshotNumber ?? null),
    by: each(({ delivery }) => delivery && (delivery.decision?.decidedBy ?? "policy")),
  };
}

test("a restore or a revert shows on the change that was the row's newest then", async () => {
  const { p, server } = await served({ to: "json" });
  const back = async (snapshot) =>
    p.approve({ run: (await restore(shared.project.store, p.config, { snapshot, by: "test" })).id });
  for (const pay of [1, 2]) await p.sync(paid(pay, 1));
  await back(1);
  await p.sync(paid(3, 1));
  await back(2);
  await back(1);
  const restores = async (key) =>
    (await read(server, p, `rowHistory(key: ${key}) { nodes { restores { change { after } } } }`)).nodes.map((event) =>
      event.restores.map(({ change }) => change.after.pay),
    );
  expect(await restores(1)).toEqual([[], [1], [2, 1]]);
  expect(await restores(2)).toEqual([[]]);
  const { run } = await p.sync(paid(3, 2));
  const { revertRun } = await server.data(`mutation { revertRun(run: "${run}") { run { id } } }`);
  await p.approve({ run: revertRun.run.id });
  expect(await restores(2)).toEqual([[], [1]]);
});

test("a value that went with its column is in the row's story once the column is back, and nowhere else", async () => {
  const { p, server } = await served({ from: "csv", staging: { retention: 1 } });
  await p.sync("id,pay,note\n1,1,a\n2,1,b\n3,1,\n");
  await p.sync("id,pay\n1,1\n2,2\n3,1\n");
  const story = async (key, more = "") => told(await listed(server, p, "rowHistory", `key: ${key} ${more}`));
  expect(await story(1)).toEqual(["1 ADD"]);
  await p.sync("id,pay,note\n1,1,c\n2,2,\n3,1,\n");
  await p.sync("id,pay,note\n1,4,c\n2,2,\n3,1,\n");
  expect(await story(1)).toEqual(["1 ADD", "2 UPDATE note:a>null", "3 UPDATE note:null>c", "4 UPDATE pay:1>4"]);
  expect(await story(2)).toEqual(["1 ADD", "2 UPDATE pay:1>2 note:b>null"]);
  expect(await story(1, 'column: "pay"')).toEqual(["1 ADD", "4 UPDATE pay:1>4"]);
  expect(await story(2, 'column: "note"')).toEqual(await story(2));
  expect(told(await listed(server, p, "rowEvents", "afterSnapshot: 1"))[0]).toBe("2 UPDATE pay:1>2");
  expect((await blamed(server, p, 1)).snapshots).toEqual({ id: 1, pay: 4, note: 3 });
  expect((await blamed(server, p, 2)).snapshots).toEqual({ id: 1, pay: 2, note: 2 });
  expect((await blamed(server, p, 3)).snapshots).toEqual({ id: 1, pay: 1, note: 1 });
  const filter = 'whereBefore: {column: "pay", eq: 1}, whereAfter: {column: "pay", gt: 2}';
  expect(told(await listed(server, p, "rowEvents", filter))).toEqual(["4 UPDATE pay:1>4"]);
});

test("a row's story, decisions, deliveries and blame go on across a renamed column and a changed key", async () => {
  const { p, server } = await served({ to: "json", gate: HOLD_PAY });
  await p.sync([{ id: 1, mail: "a", pay: 1, name: "ash" }]);
  await p.sync([{ id: 1, mail: "a", pay: 2, name: "ash" }]);
  await p.configure({ key: "mail", renamedColumns: { title: "name" } });
  await p.approve(await p.sync([{ id: 1, mail: "a", pay: 2, title: "ash" }]));
  await p.sync([{ id: 5, mail: "a", pay: 2, title: "ash" }]);
  for (const key of ['"a"', "{id: 1}"]) {
    expect(told(await listed(server, p, "rowHistory", `key: ${key}`))).toEqual([
      "1 ADD",
      "2 UPDATE pay:1>2",
      "4 UPDATE id:1>5",
    ]);
    const { nodes } = await read(server, p, `deliveredChanges(key: ${key}) { nodes { change { key } } }`);
    expect(nodes.map(({ change }) => change.key)).toEqual([{ id: 1 }, { mail: "a" }, { mail: "a" }]);
  }
  const { nodes } = await read(server, p, 'rowHistory(key: "a") { nodes { outcome { state } decisions { verdict } } }');
  expect(nodes[1]).toEqual({
    outcome: { state: "DELIVERED" },
    decisions: [{ verdict: "HELD" }, { verdict: "APPROVED" }],
  });
  expect(await blamed(server, p, '"a"')).toEqual({
    snapshots: { id: 4, mail: 1, pay: 2, title: 1 },
    by: { id: "policy", mail: "policy", pay: "reviewer", title: "policy" },
  });
});

describe("blame", () => {
  test("names the change behind each cell, and who let it through although a later change overtook it", async () => {
    const { p, server } = await served({ to: "json", gate: HOLD_PAY, ignoreColumns: ["seen"] });
    const sync = (pay, name, seen) => p.sync([{ id: 1, pay, name, seen }]);
    await sync(1, "ash", "a");
    await sync(2, "ash", "a");
    expect((await blamed(server, p, 1)).by).toEqual({ id: "policy", pay: null, name: "policy", seen: "policy" });
    await p.approve(await sync(2, "elm", "a"), { by: "ann" });
    await sync(2, " elm ", "b");
    expect(await blamed(server, p, 1)).toEqual({
      snapshots: { id: 1, pay: 2, name: 3, seen: 4 },
      by: { id: "policy", pay: "ann", name: "ann", seen: null },
    });
    expect((await blamed(server, p, 1, "snapshot(number: 2)")).by.pay).toBe("ann");
    await p.reject(await sync(9, "elm", "b"));
    await sync(2, "elm", "b");
    await sync(2, "oak", "b");
    expect(await blamed(server, p, 1)).toEqual({
      snapshots: { id: 1, pay: 6, name: 7, seen: 4 },
      by: { id: "policy", pay: null, name: "policy", seen: "policy" },
    });
  });

  test("starts anew when a key comes back, and is null where pruning took the answer", async () => {
    const { p, server } = await served({ staging: { retention: 1, historyDays: 1 } });
    for (const pays of [
      [1, 1],
      [2, null],
      [3, 1],
    ])
      await p.sync(paid(...pays));
    expect((await blamed(server, p, 2)).snapshots).toEqual({ id: 3, pay: 3 });
    const cutoff = await thisMoment();
    await p.sync(paid(4, 1));
    await pruneBefore(shared.project, p, cutoff);
    expect(await blamed(server, p, 1)).toEqual({ snapshots: { id: null, pay: 4 }, by: { id: null, pay: "policy" } });
  });

  test("walks back through more versions than one batch holds", async () => {
    const { p, server } = await served({ ignoreColumns: ["seen"] });
    for (let run = 1; run <= 35; run++) await p.sync([{ id: 1, pay: run > 2 ? 2 : 1, runs: run >> 4, seen: run }]);
    expect((await blamed(server, p, 1)).snapshots).toEqual({ id: 1, pay: 3, runs: 32, seen: 35 });
  });
});

test("the changes of several pipelines come in the order sealed, and a cursor never skips or repeats", async () => {
  const { p: a } = await served({ staging: { retention: 1, historyDays: 1 } });
  const { p: b, server } = await served();
  const query = (args = "") =>
    `query ($after: String) { rowEvents(pipelines: ["${a.name}", "${b.name}"], after: $after ${args}) { ${EVENTS} } }`;
  const short = (nodes) =>
    nodes.map(({ pipeline, change }) => `${pipeline.name === a.name ? "a" : "b"}${change.key.id}`);
  const poll = async (after, args) => (await server.data(query(args), { after })).rowEvents;
  const start = (await poll()).pageInfo.endCursor;
  await a.sync(paid(1, 1));
  await b.sync(paid(1));
  const between = await thisMoment();
  await a.sync();
  await a.sync(paid(1, 2));
  await b.sync(paid(2, 2));
  const { nodes } = await allPages(server, query("first: 1"), (data) => data.rowEvents);
  expect(short(nodes)).toEqual(["a1", "a2", "b1", "a2", "b1", "b2"]);
  expect((await poll(start)).nodes).toEqual(nodes);
  expect(short((await poll(null, `since: "${between.toISOString()}", kinds: [ADD]`)).nodes)).toEqual(["b2"]);
  expect(short((await poll(null, `until: "${between.toISOString()}"`)).nodes)).toEqual(["a1", "a2", "b1"]);
  const end = (await poll((await poll()).pageInfo.endCursor)).pageInfo.endCursor;
  await a.sync(paid(3, 2));
  await pruneBefore(shared.project, a, await thisMoment());
  expect(await server.code(query(), { after: start })).toBe("CURSOR_EXPIRED");
  expect(short((await poll(end)).nodes)).toEqual(["a1"]);
  expect(short((await allPages(server, query("first: 1"), (data) => data.rowEvents)).nodes)).toContain("b2");
  expect(await server.code(query(), { after: "x" })).toBe("BAD_CURSOR");
});

describe.skipIf(!hasPostgres)("a row with the rows that referred to it", () => {
  const SHOP = `
    create table customer (id int primary key, email text not null unique);
    create table invoice (id int primary key, customer int references customer, total int);
    create table line (invoice int references invoice, n int, primary key (invoice, n));
    create table visit (id int primary key, email text references customer (email) on update cascade);
    insert into customer values (1, 'a'), (2, 'b'); insert into invoice values (10, 1, 2), (20, 2, 1);
    insert into line values (10, 1), (20, 1); insert into visit values (1, 'a'), (2, 'b')`;

  async function shop(tokens = []) {
    const g = await createGroup(shared.project, SHOP, { destination: undefined });
    await g.sync();
    const server = await createServer(shared.project, { ...g.all, api: { tokens: tokens.map((each) => each(g)) } });
    onTestFinished(() => server.close().then(g.close));
    const customer = { name: `${g.name}.customer` };
    const story = async (args, client = server) =>
      (await listed(client, customer, "rowHistory", `related: true, ${args}`)).map(
        ({ snapshotNumber, pipeline, change: { kind, key } }) =>
          `${snapshotNumber} ${kind} ${pipeline.name.split(".")[1]} ${Object.values(key)}`,
      );
    return { g, server, customer, story };
  }

  test("are told in the order sealed, at any depth, also once they have moved away or are gone", async () => {
    const { g, story } = await shop();
    await g.sync("update customer set email = 'c' where id = 1; insert into line values (10, 2), (20, 2)");
    await g.sync("update invoice set customer = 2 where id = 10; delete from line where n = 1");
    const all = await story("key: 1");
    expect(all.map((each) => each[0]).join("")).toBe("111122233");
    expect(all.toSorted()).toEqual([
      "1 ADD customer 1",
      "1 ADD invoice 10",
      "1 ADD line 10,1",
      "1 ADD visit 1",
      "2 ADD line 10,2",
      "2 UPDATE customer 1",
      "2 UPDATE visit 1",
      "3 DELETE line 10,1",
      "3 UPDATE invoice 10",
    ]);
    expect(await story('key: 1, notThrough: ["invoice.customer"]')).toEqual(
      all.filter((each) => /customer|visit/.test(each)),
    );
    const { lines } = await rowtrail(shared.project, `history ${g.name}.customer 1 --related --json`);
    const printed = lines().map(
      ({ snapshot, kind, pipeline, key }) => `${snapshot} ${kind} ${pipeline.split(".")[1]} ${Object.values(key)}`,
    );
    expect(printed).toEqual(all);
  });

  test("are found under the names that the columns had then, and the keys that the rows had", async () => {
    const { g, story } = await shop();
    await g.sync("update invoice set customer = 2 where id = 10");
    await g.sync(`alter table invoice rename customer to buyer; alter table invoice drop constraint invoice_pkey cascade;
      alter table invoice add primary key (total), add unique (id); alter table line add foreign key (invoice) references invoice (id);
      alter table customer rename email to mail`);
    await g.sync("update invoice set buyer = null where id = 10; insert into line values (10, 2)");
    expect((await story("key: 1")).toSorted()).toEqual([
      "1 ADD customer 1",
      "1 ADD invoice 10",
      "1 ADD line 10,1",
      "1 ADD visit 1",
      "2 UPDATE invoice 10",
      "4 ADD line 10,2",
      "4 UPDATE invoice 2",
    ]);
  });

  test("take a token for the whole group, and a group", async () => {
    const token = (name, pipeline) => (g) => ({
      name,
      role: "reader",
      token: `${name}-s3cret-t0ken`,
      pipelines: [g.name + pipeline],
    });
    const { server, customer, story } = await shop([token("whole", ""), token("part", ".customer")]);
    expect(await story("key: 1", server.as("whole-s3cret-t0ken"))).toHaveLength(4);
    const related = "rowHistory(key: 1, related: true) { nodes { id } }";
    expect(await server.as("part-s3cret-t0ken").code(on(customer, related))).toBe("FORBIDDEN");
    const alone = await served();
    await alone.p.sync(paid(1));
    expect(await alone.server.code(on(alone.p, related))).toBe("BAD_USAGE");
  });
});
