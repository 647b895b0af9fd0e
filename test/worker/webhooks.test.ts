import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { FORMATS } from "../../src/worker/formats.js";
import { eventMessage, judgeNews } from "../../src/worker/notices.js";
import { askedWait } from "../../src/worker/post.js";
import { until } from "../crash/processes.js";
import { createPipeline } from "../support/pipeline.js";
import { createProject, postgresSource } from "../support/project.js";
import { configWith, people, runsOf, startReceiver, workOn } from "./support.js";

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

async function notifying({ statuses, ...settings } = {}) {
  const receiver = await startReceiver(statuses);
  const notify = { webhook: `http://hook:s3cret%21@${receiver.host}/T0PSECRET`, ...settings };
  return { receiver, notify, pipeline: await createPipeline(project, { to: "json", notify }) };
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

test("an approval that waits for another is announced, without its comment", async () => {
  const { receiver, pipeline } = await notifying();
  await pipeline.configure({ gate: { approvals: 2 } });
  await pipeline.sync(people(40));
  const held = await pipeline.sync(people(10));
  await pipeline.approve(held, { by: "ana", comment: "person 11 left" });
  await pipeline.approve(held, { by: "bob" });
  await workOn(project, [pipeline]);
  await announced(pipeline);
  expect(receiver.calls.map(({ body }) => [body.event, body.approvals])).toEqual([
    ["held", undefined],
    ["held", { by: "ana", given: 1, needed: 2 }],
  ]);
  expect(receiver.calls[1].body.text).toContain("30 deletes: approved 1 of 2 (ana), nothing delivered yet");
  expect(JSON.stringify(receiver.calls)).not.toContain("person ");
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

test.each([
  [400, 4],
  [404, 4],
  [410, 0],
])("a notice that gets %i after %i attempts makes way for the next", async (status, attempts) => {
  const { receiver, pipeline } = await notifying({ statuses: [status] });
  await pipeline.sync(TWICE);
  await pipeline.sync(people(3));
  await project.store
    .sql`update rowtrail.cursors set attempts = ${attempts} where pipeline_id = ${await pipeline.id()}`;
  await workOn(project, [pipeline]);
  await announced(pipeline);
  expect(receiver.events()).toEqual(["failed", "recovered"]);
});

const secretOf = (letter) => `whsec_${btoa(letter.repeat(32))}`;

test("each attempt is signed anew under one id, and waits as long as the receiver asks", async () => {
  const secret = secretOf("a");
  const { receiver, pipeline } = await notifying({ secret, statuses: [[429, { "retry-after": "3" }]] });
  await pipeline.sync(TWICE);
  const worker = await workOn(project, [pipeline]);
  await announced(pipeline);
  const [first, second] = receiver.calls;
  for (const { raw, headers, body } of [first, second]) {
    expect(new Webhook(secret).verify(raw, headers)).toEqual(first.body);
    expect(headers["webhook-id"]).toBe(body.id);
    expect(() => new Webhook(secretOf("b")).verify(raw, headers)).toThrow("No matching signature");
  }
  expect(second.headers["webhook-timestamp"] - first.headers["webhook-timestamp"]).toBeGreaterThanOrEqual(3);
  expect(JSON.stringify([worker.logs, receiver.calls])).not.toContain(secret.slice(6));
});

test.each([
  ["120", 120],
  ["Sun, 06 Nov 1994 08:51:37 GMT", 120],
  ["Sunday, 06-Nov-94 08:51:37 GMT", 120],
  ["Sun Nov  6 08:51:37 1994", 120],
  ["Sun, 06 Nov 1994 08:00:00 GMT", 0],
  ["Fri, 31 Dec 9999 23:59:59 GMT", 3600],
  ["9".repeat(400), 3600],
  ["soon", 0],
  [undefined, 0],
])("Retry-After: %s", (asked, seconds) => {
  expect(askedWait({ "retry-after": asked, date: "Sun, 06 Nov 1994 08:49:37 GMT" })).toBe(seconds);
});

test("while its secret is missing nothing is sent, and afterwards nothing is lost", async () => {
  project.write("hook-secret", `${secretOf("a")}\n`);
  const { receiver, pipeline, notify } = await notifying({ secret: "${file:hook-secret}" });
  await pipeline.sync(TWICE);
  await pipeline.configure({ notify: { ...notify, secret: "${file:lost}" } });
  expect(pipeline.config.notify).toBeUndefined();
  const worker = await workOn(project, [pipeline]);
  await pipeline.configure();
  worker.reconfigure(configWith(project, [pipeline]));
  await announced(pipeline);
  expect(receiver.calls.map(({ raw, headers }) => new Webhook(secretOf("a")).verify(raw, headers).event)).toEqual([
    "failed",
  ]);
});

test("three workers announce each spell without a success once, and its end", async () => {
  const { receiver, pipeline } = await notifying({ staleAfter: "1s", statuses: [503] });
  await Promise.all([1, 2, 3].map(() => workOn(project, [pipeline])));
  const heard = (count) => until(`${count} calls`, () => receiver.calls.length >= count);
  await heard(2);
  await pipeline.sync(TWICE);
  await heard(3);
  await pipeline.sync(people(1));
  await heard(5);
  await pipeline.sync();
  await heard(6);
  expect(receiver.events().slice(0, 6)).toEqual(["stale", "stale", "failed", "recovered", "stale", "recovered"]);
  const [refused, first, , recovered, second] = receiver.calls.map(({ body }) => body);
  expect(first).toEqual(refused);
  expect(first.text).toMatch(/^Rowtrail: p\d+ is stale\. No run has succeeded since it was added, .* UTC\. http/);
  expect(second).toMatchObject({ run: null, url: `http://127.0.0.1:4000/pipelines/${pipeline.name}` });
  expect(second.id).not.toBe(first.id);
  expect(Date.parse(second.at) - Date.parse(recovered.at)).toBe(1000);
});

describe("in a chat", () => {
  const subject = { name: "a b", isGroup: false, publicUrl: "http://h" };
  const url = "http://h/pipelines/a%20b/gate";
  function held(reasons, about = subject) {
    const data = { stats: { inserts: 0, updates: 0, deletes: 0 }, reasons };
    return eventMessage(about, "held", { type: "GateDecided", at: new Date(), data }, {});
  }
  const message = held(['The column "<!channel> @all" is gone']);

  test("a column's name can't mention people", () => {
    expect(FORMATS.json(message).text).toBe(
      `Rowtrail: a b is held with a change of columns. The column "&lt;!channel&gt; @\u200ball" is gone. ${url}`,
    );
  });

  test("Slack gets a heading, the reasons as plain text, and a link", () => {
    expect(FORMATS.slack(message).blocks).toMatchObject([
      { type: "header", text: { type: "plain_text", text: "a b is held with a change of columns" } },
      { type: "section", text: { type: "plain_text", text: 'The column "&lt;!channel&gt; @\u200ball" is gone' } },
      { type: "section", text: { type: "mrkdwn", text: `<${url}|Review the changes>` } },
    ]);
  });

  test("Teams gets a card whose text is no Markdown, beside the plain members", () => {
    const marked = held(["[a](http://b) {{DATE(c)}}"]);
    const runs = ["a b is held with a change of columns", "[a](http://b) {\u200b{DATE(c)}}"];
    const content = {
      type: "AdaptiveCard",
      body: runs.map((text) => ({ type: "RichTextBlock", inlines: [{ type: "TextRun", text }] })),
      actions: [{ type: "Action.OpenUrl", title: "Review the changes", url }],
    };
    expect(FORMATS.teams(marked)).toMatchObject({
      ...FORMATS.json(marked),
      type: "message",
      attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", content }],
    });
  });

  test("long names and many reasons stay within their limits", () => {
    const long = held(Array(200).fill("語&".repeat(2000)), { ...subject, name: "&".repeat(200) });
    const [header, ...sections] = FORMATS.slack(long).blocks.map(({ text }) => text.text);
    expect(header).toBe(`${"&amp;".repeat(29)}…`);
    expect(sections.at(-2)).toBe("…and 192 more");
    expect(Math.max(...sections.map(({ length }) => length))).toBeLessThan(3000);
    expect(Buffer.byteLength(JSON.stringify(FORMATS.teams(long).attachments))).toBeLessThan(28_000);
  });

  test("a hold reaches Slack without row values", async () => {
    const { receiver, pipeline } = await notifying({ format: "slack" });
    await pipeline.sync(people(40));
    await pipeline.sync(people(10));
    await workOn(project, [pipeline]);
    await announced(pipeline);
    expect(receiver.calls[0].body.blocks[0].text.text).toBe(`${pipeline.name} is held with 30 deletes`);
    expect(receiver.calls[0].raw).not.toContain("person ");
  });
});

test("a continuous pipeline that lacks a secret says once that it fails, however many workers have it", async () => {
  const receiver = await startReceiver();
  const stopped = await createPipeline(project, {
    sources: [postgresSource("log", `\${file:absent}`)],
    source: "log",
    sourceConfig: { table: "t", read: "log" },
    schedule: "continuous",
    notify: { webhook: `http://${receiver.host}/` },
  });
  await Promise.all([workOn(project, [stopped]), workOn(project, [stopped])]);
  await until("the notice", () => receiver.calls.length > 0);
  expect(receiver.events()).toEqual(["failed"]);
  expect(await runsOf(project, stopped)).toMatchObject([
    { status: "FAILED", error: expect.stringContaining("absent") },
  ]);
});
