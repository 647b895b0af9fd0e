import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { rebuildStore, verify } from "../../src/audit/index.js";
import { pinSnapshot } from "../../src/history/index.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { erase, expectIntact, HOLD_PAY, saveTables, tamperWith } from "./support.js";

let project;
let p;
let head;
let putBack;

const tamper = (statements) => tamperWith(project, statements);

// Snapshot 1 is purged and 2 is pinned. Run 2 is approved by a person, key 5 is erased, and run 4 holds keys 3 and 4.
beforeAll(async () => {
  project = await createProject();
  const staging = { retention: 2, chunkSize: 2 };
  p = await createPipeline(project, { to: "json", gate: HOLD_PAY, ignoreColumns: ["seen"], staging });
  const rows = numbered(5, (id) => ({ name: `name${id}`, pay: 100, seen: "monday" }));
  await p.sync(rows);
  rows[0].pay = 200;
  await p.approve(await p.sync(rows), { comment: "Agreed with finance" });
  await pinSnapshot(project.store.sql, await p.id(), { number: 2, label: "close", by: "test" });
  rows[1].seen = "tuesday";
  await p.sync(rows);
  await erase(project, p, 5);
  rows[2].pay = rows[3].pay = 300;
  await p.sync(rows);
  putBack = await saveTables(project);
  ({ head } = await expectIntact(project));
});
afterEach(() => putBack());
afterAll(() => project.close());

const DECISION = "type = 'GateDecided' and data ->> 'decidedBy' = 'reviewer'";
const LAST = "position = (select max(position) from events)";
const HELD = "group_id in (select id from plan_groups where state = 'HELD')";
const runOf = (snapshot) => `(select run_id from snapshots where number = ${snapshot})`;
const forged = (id, snapshot) => `insert into row_versions
  select ${id}, null, pipeline_id, ${snapshot}, 'A', '9', data, salt, digest from row_versions where id = 1`;

const WAYS = {
  "an edited value": [
    "update row_versions set data = replace(data, '200', '900') where id = 6",
    /^Pipeline "p1", snapshot 2, key id="1": Row version 6 was altered/,
  ],
  "an edited value of a purged snapshot": [
    "update row_versions set data = replace(data, 'name1', 'other') where id = 1",
    /snapshot 1, key id="1": Row version 1 was altered/,
  ],
  "an edited ignored column": [
    "update row_versions set data = replace(data, 'tuesday', 'friday') where kind = 'R'",
    /snapshot 3, key id="2": Row version 7 was altered/,
  ],
  "padding that the canonical hash trims": [
    "update row_versions set data = replace(data, 'name3', 'name3 ') where id = 3",
    /key id="3": Row version 3 was altered/,
  ],
  "an edited key": ["update row_versions set key = '8' where id = 4", /key id="8": Row version 4 was altered/],
  "a value edited along with its digest": [
    `update row_versions set data = '["1"]',
      digest = sha256(convert_to(encode(salt, 'hex') || E'\\n["1"]\\n1', 'UTF8')) where id = 6`,
    /snapshot 2: One of the row versions 6 to 6 was altered/,
  ],
  "a change made a restatement": ["update row_versions set kind = 'R' where id = 6", /snapshot 2: One of the row/],
  "another predecessor": ["update row_versions set previous_id = 2 where id = 6", /snapshot 2: One of the row/],
  "a version moved in time": [
    "update row_versions set snapshot = 3 where id = 6",
    /version 6 was moved from snapshot 2/,
  ],
  "a deleted version": ["delete from row_versions where id = 1", /snapshot 1, key id="1": Row version 1 was removed/],
  "the last version deleted": ["delete from row_versions where id = 9", /snapshot 4: Row version 9 was removed/],
  "an inserted version": [forged(50, 2), /snapshot 2, key id="9": Row version 50 was inserted/],
  "a version inserted before the first": [forged(-1, 1), /key id="9": Row version -1 was inserted/],
  "a blanked version": [
    "update row_versions set key = null, data = null, salt = null where id = 3",
    /snapshot 1: Row version 3 was blanked, and no erasure/,
  ],
  "an erased version filled again": [
    `update row_versions set key = '5', data = '["5"]', salt = '' where id = 5`,
    /key id="5": Row version 5 has values again/,
  ],
  "two swapped events": [
    `update events set position = -position where position in (4, 5);
      update events set position = 9 + position where position < 0`,
    /Event 4 \(CopyKept\) was altered, inserted or moved/,
  ],
  "an edited author of a decision": [
    `update events set data = replace(data::text, 'reviewer', 'someone')::json where ${DECISION}`,
    /run [-0-9a-f]{36}: Event \d+ \(GateDecided\) was altered/,
  ],
  "a backdated event": [
    `update events set at = at - interval '1 day' where position = 4`,
    /snapshot 1, .* Event 4 \(Snap/,
  ],
  "a deleted event": ["delete from events where position = 4", /Event 4 was removed/],
  "an inserted event": [
    `insert into events select position + 1, pipeline_id, run_id, subject, type, at, data, null, null, null, hash
      from events where ${LAST}`,
    /\(RunFinished\) was altered, inserted or moved/,
  ],
  "a dropped last event": [
    `delete from events where ${LAST}`,
    /The run was altered in "status", or the end of the log was removed: it is "HELD", and the log says "RUNNING"/,
  ],
  "a dropped tail": [
    `delete from events where position > (select position from events where type = 'RowErased')`,
    /or the end of the log was removed/,
  ],
  "an edited comment": [
    `update events set note = 'Fine' where ${DECISION}`,
    /The note of event \d+ \(GateDecided\) was alt/,
  ],
  "a blanked comment": [
    `update events set note = null, note_salt = null where ${DECISION}`,
    /note of event \d+ was blanked/,
  ],
  "an added comment": ["update events set note = 'Fine' where position = 1", /The note of event 1 .* was altered/],
  "a backdated snapshot": [
    "update snapshots set created_at = created_at - interval '1 day' where number = 1",
    /snapshot 1: The snapshot's time, counts/,
  ],
  "an edited digest": [
    "update snapshots set digest = sha256('') where number = 4",
    /snapshot 4: The snapshot was altered/,
  ],
  "a deleted snapshot": ["delete from snapshots where number = 3", /snapshot 3: The snapshot was removed/],
  "an inserted snapshot": [
    `insert into snapshots select pipeline_id, 5, run_id, connector_id, created_at, row_count, chunk_count, after_version,
      last_version, stats, versions_digest, chunks_digest, digest from snapshots where number = 4`,
    /snapshot 5: No event sealed the snapshot/,
  ],
  "a purge without an event": [
    `delete from retained_snapshots where number = 3; delete from chunks where snapshot = 3`,
    /snapshot 3: A retained snapshot was removed/,
  ],
  "a purge taken back": [
    `insert into retained_snapshots select id, 1 from pipelines`,
    /snapshot 1: A retained snapshot that was removed is back/,
  ],
  "a removed pin": [
    `update retained_snapshots set label = null`,
    /snapshot 2: The retained snapshot was altered in "label"/,
  ],
  "renamed columns": [
    `update layouts set columns = replace(columns::text, 'pay', 'age')::json`,
    /snapshot 1: .* columns/,
  ],
  "inserted hashing rules": [
    `insert into layouts select pipeline_id, 3, columns, key, '{"trim":true,"precision":0,"ignored":["pay"]}' from layouts`,
    /snapshot 3: .* hashing rules were altered/,
  ],
  "a deleted chunk": ["delete from chunks where snapshot = 3 and number = 2", /snapshot 3: Chunk 2 was removed/],
  "a chunk from another snapshot": [
    "update chunks set digest = (select digest from chunks where snapshot = 2 and number = 1) where snapshot = 3 and number = 1",
    /snapshot 3: A chunk was replaced/,
  ],
  "an edited manifest": [
    "update manifests set version_ids = '\\x08'",
    /snapshot 2: The list of rows in chunk 1 was altered/,
  ],
  "a hidden snapshot": [`update sources set sealed_snapshot = 3`, /The pipeline was altered in "sealed_snapshot"/],
  "hidden versions": [`update sources set sealed_version = 7`, /The pipeline was altered in "sealed_version"/],
  "another key": [`update sources set key_columns = '["name"]'`, /The pipeline was altered in "key_columns"/],
  "a paused schedule": [`insert into pauses select id, true from pipelines`, /The schedule was altered in "paused"/],
  "a false mark of pruning": [`update sources set pruned_through = 3`, /The pipeline was altered in "pruned_through"/],
  "an earlier planned snapshot": [
    `update destinations set planned_snapshot = 3`,
    /The destination was altered in "planned_snapshot"/,
  ],
  "a later planned snapshot": [
    `update destinations set planned_snapshot = 5`,
    /The destination was altered in "planned_snapshot"/,
  ],
  "a forgotten hold": [`update destinations set gated_run = null`, /The destination was altered in "gated_run"/],
  "a forgotten erasure": [`delete from erasures`, /An erased key was removed/],
  "an erasure that spares the destination after all": [
    `update erasures set keep = true`,
    /The erased key was altered in "keep"/,
  ],
  "another erasure secret": [
    `update pipelines set erasure_secret = 'x'`,
    /The pipeline was altered in "erasure_secret"/,
  ],
  "a deleted pipeline": ["delete from pipelines", /^The store: The pipeline of event 1 was removed/],
  "an edited run status": [
    `update runs set status = 'FAILED' where id = ${runOf(2)}`,
    /is "FAILED", and the log says "SUCCEEDED"/,
  ],
  "an edited trigger": [`update runs set triggered_by = 'someone'`, /run .* The run was altered in "triggered_by"/],
  "edited run counts": [
    `update plans set stats = '{"inserts":0,"updates":0,"deletes":0}' where run_id = ${runOf(2)}`,
    /run .* The plan was altered in "stats"/,
  ],
  "a deleted run": [`delete from runs where id = ${runOf(3)}`, /run .* A run was removed/],
  "an inserted run": [
    `insert into runs (id, pipeline_id, status, triggered_by, reconcile)
      select gen_random_uuid(), id, 'QUEUED', 'x', false from pipelines`,
    /A run was inserted/,
  ],
  "a released hold": [
    "update plan_groups set state = 'APPROVED' where state = 'HELD'",
    /is "APPROVED", and the log says "HELD"/,
  ],
  "a hold released under an earlier approval": [
    `update plan_groups set state = 'APPROVED', by_person = true, decision_id = (select subject from events where ${DECISION})
      where state = 'HELD'`,
    /is "APPROVED", and the log says "HELD"/,
  ],
  "a hold marked as delivered": [
    "update plan_groups set state = 'DELIVERED'",
    /is "DELIVERED", and the log says "HELD"/,
  ],
  "a deleted held change": [`delete from plan_entries where ${HELD} and key = '3'`, /A planned change was removed/],
  "a held change deleted along with its count": [
    `delete from plan_entries where ${HELD} and key = '3'; update plan_groups set count = 1 where state = 'HELD'`,
    /The group of changes was altered in "count"/,
  ],
  "a held change pointed at other values": [
    `update plan_entries set after_version = 3 where ${HELD} and key = '3'`,
    /snapshot 4, key id="3", run .* A planned change was altered/,
  ],
  "a held change with another row's before": [
    `update plan_entries set before_version = 1 where ${HELD} and key = '3'`,
    /key id="3", run .* A planned change was altered/,
  ],
  "deleted delivered changes": ["delete from plan_groups where snapshot = 1", /A group of changes was removed/],
  "a deleted delivery": ["delete from deliveries where snapshot = 2", /run .* A delivery was removed/],
  "a reopened delivery": [
    "update deliveries set delivered_at = null where snapshot = 2",
    /The delivery was altered in "delivered_at"/,
  ],
  "a deleted diff document": ["delete from diff_documents", /A diff document was removed/],
};

test.each(Object.entries(WAYS))("verify names %s", async (_name, [statements, message]) => {
  await tamper(statements);
  const { ok, problems } = await verify(project.store);
  expect(problems.map((problem) => problem.message)).toEqual([expect.stringMatching(message)]);
  expect(ok).toBe(false);
});

test("an untouched log has every head that it ever had", async () => {
  const heads = [head.toUpperCase(), (await p.events())[2].hash.toString("hex")];
  expect(await verify(project.store, { heads })).toEqual({
    ok: true,
    problems: [],
    pipelines: [
      {
        pipeline: p.name,
        head,
        events: (await p.events()).length,
        runs: 4,
        snapshots: 4,
        versions: 9,
        blanked: 1,
        erasures: 1,
        upgradedAt: null,
      },
    ],
  });
});

test("a head that is given with a name must be that pipeline's", async () => {
  expect((await verify(project.store, { heads: [`${p.name}=${head}`] })).ok).toBe(true);
  expect((await verify(project.store, { heads: [`gone=${head}`] })).problems).toMatchObject([{ pipeline: "gone" }]);
});

test("only a kept head finds a log whose hashes were all made anew", async () => {
  const [{ position }] = await project.store.sql.unsafe(`select position from rowtrail.events where ${DECISION}`);
  await tamper(`
    delete from events where position >= ${position};
    select append_event(pipeline_id, run_id, subject, type, replace(data::text, 'reviewer', 'someone'), note, note_salt, note_digest)
    from (select * from saved.events where position >= ${position} order by position) e`);
  await rebuildStore(project.store);
  expect((await expectIntact(project)).head).not.toBe(head);
  const { problems } = await verify(project.store, { pipeline: p.name, heads: [head] });
  expect(problems).toEqual([{ pipeline: p.name, message: expect.stringMatching(/rewritten, or cut short/) }]);
});

test("a tail that is dropped together with its effects is found by a kept head, or by a later event", async () => {
  await pinSnapshot(project.store.sql, await p.id(), { number: 4, label: "kept", by: "test" });
  const [{ head: pinned }, { position }] = [await expectIntact(project), (await p.events()).at(-1)];
  const other = await createPipeline(project);
  await other.sync([{ id: 1 }]);
  await tamper(
    `delete from events where position = ${position}; update retained_snapshots set label = null where number = 4`,
  );
  await expectIntact(project, p);
  expect((await verify(project.store, { pipeline: p.name, heads: [pinned] })).ok).toBe(false);
  expect((await verify(project.store)).problems).toEqual([
    { event: position, message: `The store: Event ${position} was removed.` },
  ]);
});
