// Someone who can write to the store, and knows every formula, against a head that was kept elsewhere.
import { hash, randomUUID } from "node:crypto";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { rebuildStore, verify } from "../../src/audit/index.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { appendForged, expectIntact, HOLD_PAY, saveTables, tamperWith } from "./support.js";

let project;
let p;
let head;
let log;
let putBack;

// Run 3 holds keys 1 and 2 against their versions, and key 3 against a row that was edited by hand. A person approves key 1.
beforeAll(async () => {
  project = await createProject();
  p = await createPipeline(project, { to: "json", gate: HOLD_PAY });
  const rows = (name, ...pays) => numbered(3, (id) => ({ name, pay: pays[id - 1] }));
  await p.sync(rows("old", 1, 1, 1));
  await p.sync(rows("new", 1, 1, 1));
  await p.sync(rows("new", 2, 2, 1));
  project.write(`${p.name}_out.json`, JSON.stringify(rows("new", 1, 1, 777)));
  await p.approve(await p.sync(), { only: { keys: ["1"] } });
  ({ head } = await expectIntact(project));
  log = await p.events();
  putBack = await saveTables(project);
});
afterEach(() => putBack());
afterAll(() => project.close());

const found = async (heads) => (await verify(project.store, { heads })).problems.map(({ message }) => message);
const just = (pattern) => [expect.stringMatching(pattern)];
const last = (type) => log.findLast((event) => event.type === type);

/** The digest of the entries that a group and its parts now have, by the formula in docs/reference/formats.md. */
async function digestNow(groupId) {
  const entries = await project.store.sql`
    select e.* from (
      select group_id, id, before_version, after_version, digest, columns from rowtrail.plan_entries
      union all select group_id, id, null, id, null, null from rowtrail.implied_entries, generate_series(1, last_id) id
    ) e join rowtrail.plan_groups g on g.id = e.group_id
    where ${groupId} in (g.id, g.parent_id) order by e.id`;
  const lines = entries.map(({ id, beforeVersion, afterVersion, digest, columns }) =>
    [
      id,
      beforeVersion,
      afterVersion,
      digest?.toString("hex"),
      `${columns ? `${columns.length} ${columns.join("\t")}` : ""}\n`,
    ].join(" "),
  );
  return hash("sha256", hash("sha256", lines.join(""), "buffer"));
}

/** Makes the groups' digests, the chain and the projections anew, so that the store agrees with itself. */
async function coverUp(change = (event) => event) {
  await tamperWith(project, "delete from events where position > 1");
  for (const event of structuredClone(log.slice(1))) {
    const formed = { PlanMade: event.data.groups, PlanSplit: event.data.parts }[event.type] ?? [];
    for (const group of formed) group.digest = await digestNow(group.id);
    await appendForged(project, change(event));
  }
  await rebuildStore(project.store);
}

const DAY_MS = 86_400_000;

test.each([
  [
    "swapping which rows a person approved",
    `update plan_entries e set group_id = (
       select group_id from saved.plan_entries o where o.key = case e.key when '1' then '2' else '1' end order by id desc limit 1)
     where key in ('1', '2') and after_version > 6`,
    /A planned change was altered or swapped/,
  ],
  [
    "another version as a plan's before",
    "update plan_entries set before_version = 1 where key = '1' and before_version = 4",
    /A planned change was altered or swapped/,
  ],
  [
    "another row of the destination as a plan's before",
    "update plan_entries set before_data = replace(before_data, '777', '2') where key = '3'",
    /key id="3", .* its key and values don't give its digest/,
  ],
  [
    "the same, along with its digest",
    String.raw`update plan_entries set before_data = replace(before_data, '777', '2'),
       digest = sha256(convert_to(encode(salt, 'hex') || E'\n' || replace(before_data, '777', '2') || E'\n\n3', 'UTF8'))
     where key = '3' and before_data is not null`,
    /A planned change was altered or swapped/,
  ],
  [
    "backdating a run",
    "update runs set queued_at = queued_at - interval '1 day', started_at = started_at - interval '1 day'",
    /The run was altered in "(queued|started)_at"/,
  ],
])("%s is found, and with a head also once it is covered up", async (name, statement, message) => {
  await tamperWith(project, statement);
  expect(await found([head])).toEqual(just(message));
  if (name.startsWith("another row")) return;
  await coverUp(name === "backdating a run" ? (event) => ({ ...event, at: new Date(event.at - DAY_MS) }) : undefined);
  expect(await found([])).toEqual([]);
  expect(await found([head])).toEqual(just(/the log was rewritten, or cut short/));
});

test("a cover-up of nothing gives the same head", async () => {
  await coverUp();
  expect(await found([head])).toEqual([]);
});

describe("what is added to a run under another pipeline", () => {
  const foundAlone = async () =>
    (await verify(project.store, { pipeline: p.name, heads: [head] })).problems.map(({ message }) => message);

  test("is found in a log that is intact in itself", async () => {
    const other = await createPipeline(project);
    await other.sync(numbered(1));
    const { runId, data } = last("GateDecided");
    const decision = { pipelineId: await other.id(), subject: randomUUID(), type: "GateDecided" };
    await appendForged(project, { ...decision, runId, data: { ...data, decidedBy: null } });
    expect(await found([head])).toEqual(just(/An event of another pipeline was added to the run/));
    await putBack();
    await appendForged(project, { ...decision, data: { ...data, through: runId } });
    expect(await foundAlone()).toEqual(just(/An event of another pipeline was added to the run/));
  });

  test.each([
    ["plan_groups", "id = 99"],
    ["deliveries", "id = gen_random_uuid()"],
    ["diff_documents", "uuid = gen_random_uuid()"],
    ["snapshots", "number = 99"],
    ["runs", "parent_id = id, id = gen_random_uuid()"],
  ])("is found in %s, when the pipeline is verified alone", async (table, edit) => {
    await tamperWith(
      project,
      `create temporary table twin on commit drop as select * from ${table} limit 1;
      update twin set pipeline_id = 99, ${edit}; insert into ${table} table twin`,
    );
    expect(await foundAlone()).toEqual(just(/was added to the run/));
  });
});

describe("events that are appended with valid hashes", () => {
  const rebuilt = () => rebuildStore(project.store);

  test("can't start the pipeline anew, seal a snapshot again, or be of no known type", async () => {
    for (const [event, message] of [
      [log[0], /\(PipelineCreated\) can't stand where it does/],
      [{ ...log[0], type: "Upgraded", data: { rows: {}, more: false } }, /\(Upgraded\) can't stand where it does/],
      [{ ...log[0], type: "Invented" }, /\(Invented\) can't stand where it does/],
      [{ ...log[0], type: "PlanMade", data: {} }, /\(PlanMade\) can't stand where it does/],
      [last("SnapshotSealed"), /seals a snapshot out of turn/],
    ]) {
      await appendForged(project, { ...event, at: new Date() });
      expect(await found([head])).toEqual(just(message));
      await putBack(["events"]);
    }
  });

  test("can't backdate a run", async () => {
    const { pipelineId, runId, data } = log.find(({ type }) => type === "RunStarted");
    const at = new Date(Date.now() - DAY_MS);
    await appendForged(project, { pipelineId, runId, type: "RunStarted", data, at });
    await appendForged(project, { pipelineId, runId, type: "RunFinished", data: { status: "SUCCEEDED" }, at });
    await rebuilt();
    expect(await found([head])).toEqual(just(/\(RunStarted\) is dated before the head that it follows/));
  });

  test("can't put another decision under an earlier one's id, or other rows under its group's", async () => {
    const decision = last("GateDecided");
    const split = last("PlanSplit");
    const retired = {
      ...split,
      type: "ChangesRetired",
      data: { ended: [], blanked: [], deleted: [split.data.parts[0].id] },
    };
    for (const [events, message] of [
      [
        [{ ...decision, data: { ...decision.data, decidedBy: "someone" } }],
        /\(GateDecided\) has the id of an earlier decision/,
      ],
      [[retired, split], /\(PlanSplit\) forms a group of changes again/],
    ]) {
      for (const event of events) await appendForged(project, { ...event, at: new Date() });
      await rebuilt();
      expect(await found([head])).toEqual(just(message));
      await putBack();
    }
  });

  test("count only once the projections follow, and then stand in the log after the head", async () => {
    const decision = last("GateDecided");
    const [group] = await project.store
      .sql`select group_id as id from rowtrail.plan_entries e where key = '2' order by e.id desc`;
    const data = { ...decision.data, decidedBy: "someone", covered: [{ ...decision.data.covered[0], id: group.id }] };
    await appendForged(project, { ...decision, subject: randomUUID(), data, at: new Date() });
    expect(await found([head])).toEqual(just(/The group of changes was altered in "earlier_decisions"/));
    await rebuilt();
    expect(await found([head])).toEqual([]);
    const [kept, added] = (await p.events()).slice(-2);
    expect([kept.hash.toString("hex"), added.data.decidedBy]).toEqual([head, "someone"]);
  });
});
