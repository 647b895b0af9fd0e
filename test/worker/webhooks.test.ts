import { afterAll, beforeAll, expect, test } from "vitest";
import { judgeNews, noticeBody } from "../../src/worker/notices.js";
import { until } from "../crash/processes.js";
import { createPipeline } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { people, startReceiver, workOn } from "./support.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const TWICE = [{ id: "secret-key" }, { id: "secret-key" }];

/** Waits until every event of the pipeline has been dealt with. */
const announced = ({ name }) =>
  until("the notices", async () => {
    const [{ idle }] = await project.store.sql`
      select through = (select max(position) from rowtrail.events where pipeline_id = p.id and type = 'RunFinished') as idle
      from rowtrail.pipelines p left join rowtrail.cursors c on c.pipeline_id = p.id where name = ${name}`;
    return idle;
  });

async function notifying({ statuses, on, ...settings } = {}) {
  const receiver = await startReceiver(statuses);
  const notify = { webhook: `http://hook:s3cret%21@${receiver.host}/T0PSECRET`, on };
  return { receiver, notify, pipeline: await createPipeline(project, { to: "json", notify, ...settings }) };
}

test("a hold is announced once, with reasons, counts and a link, also if no worker was up", async () => {
  const { receiver, pipeline } = await notifying();
  await pipeline.sync(people(40));
  const held = await pipeline.sync(people(10));
  await pipeline.sync();
  for (const _ of [1, 2]) await workOn(project, [pipeline], { publicUrl: "https://rowtrail.example/" });
  await announced(pipeline);
  const url = `https://rowtrail.example/pipelines/${pipeline.name}/gate`;
  expect(receiver.calls).toMatchObject([
    {
      path: "/T0PSECRET",
      headers: { "content-type": "application/json", authorization: `Basic ${btoa("hook:s3cret!")}` },
      body: { event: "held", pipeline: pipeline.name, run: held.run, reasons: held.reasons, held: 30, url },
    },
  ]);
  const { body } = receiver.calls[0];
  expect(body.stats).toEqual({ inserts: 0, updates: 0, deletes: 30 });
  expect(body.text).toBe(`Rowtrail: ${pipeline.name} is held with 30 deletes. ${held.reasons[0]}. ${url}`);
  expect(JSON.stringify(body)).not.toContain("person ");

  await pipeline.sync(people(40));
  await pipeline.sync(people(5));
  await announced(pipeline);
  expect(receiver.calls.map(({ body }) => body.held)).toEqual([30, 35]);
});

test("failing and recovering are announced once each, in order, and without the error's text", async () => {
  const { receiver, pipeline } = await notifying({ statuses: [500, 302] });
  const failed = await pipeline.sync(TWICE);
  expect(failed.error).toContain("secret-key");
  await pipeline.sync();
  const recovered = await pipeline.sync(people(3));
  await pipeline.sync();
  const worker = await workOn(project, [pipeline]);
  await announced(pipeline);
  expect(receiver.events()).toEqual(["failed", "failed", "failed", "recovered"]);
  const [first, second, third, last] = receiver.calls;
  expect(third.body).toEqual(first.body);
  expect(third.at - second.at).toBeGreaterThanOrEqual(1990);
  expect(first.body.url).toBe(`http://127.0.0.1:4000/pipelines/${pipeline.name}/runs/${failed.run}`);
  expect(last.body.run).toBe(recovered.run);
  expect(JSON.stringify(receiver.calls)).not.toContain("secret-key");
  expect(worker.logs.filter(({ answer }) => answer).map(({ answer }) => answer)).toEqual([500, 302]);
  expect(JSON.stringify(worker.logs)).not.toMatch(/T0PSECRET|s3cret/);
});

test("what happened while no webhook was configured isn't announced, nor what `on` leaves out", async () => {
  const { receiver, pipeline, notify } = await notifying({ on: ["failed"] });
  await pipeline.sync(people(40));
  await pipeline.configure({ notify: undefined });
  await (await workOn(project, [pipeline])).stop();
  await pipeline.sync(TWICE);
  await pipeline.configure({ notify });
  const failed = await pipeline.sync(TWICE);
  expect((await pipeline.sync(people(1))).status).toBe("HELD");
  await workOn(project, [pipeline]);
  await announced(pipeline);
  expect(receiver.calls.map(({ body }) => [body.event, body.run])).toEqual([["failed", failed.run]]);
});

test("approving an older run is no recovery, and a failure that lasts is announced again the next day", async () => {
  const { receiver, pipeline } = await notifying();
  await pipeline.sync(people(40));
  const held = await pipeline.sync(people(1));
  await pipeline.sync(TWICE);
  expect((await pipeline.approve(held)).status).toBe("SUCCEEDED");
  await workOn(project, [pipeline]);
  await announced(pipeline);
  expect(receiver.events()).toEqual(["held", "failed"]);

  const failure = (await pipeline.events(["RunFinished"])).find(({ data }) => data.status === "FAILED");
  const cursor = { pipelineId: failure.pipelineId, failure: failure.position };
  const after = (hours) =>
    judgeNews(project.store.sql, cursor, { ...failure, at: new Date(+failure.at + hours * 3_600_000) });
  expect([(await after(12)).notice, (await after(24)).notice]).toEqual([undefined, "failed"]);
});

test("a notice that the receiver keeps refusing makes way for the next", async () => {
  const { receiver, pipeline } = await notifying({ statuses: [400] });
  await pipeline.sync(TWICE);
  await pipeline.sync(people(3));
  await project.store.sql`update rowtrail.cursors set attempts = 4 where pipeline_id = ${await pipeline.id()}`;
  await workOn(project, [pipeline]);
  await announced(pipeline);
  expect(receiver.events()).toEqual(["failed", "recovered"]);
});

test("a column's name can't mention people in a chat", () => {
  const data = { stats: { inserts: 0, updates: 0, deletes: 0 }, reasons: ['The column "<!channel> @all" is gone'] };
  const { text } = noticeBody("a b", "held", { type: "GateDecided", at: new Date(), data }, {}, "http://h");
  expect(text).toBe(
    'Rowtrail: a b is held with a change of columns. The column "&lt;!channel&gt; @\u200ball" is gone. http://h/pipelines/a%20b/gate',
  );
});
