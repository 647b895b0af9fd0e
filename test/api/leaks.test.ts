import { describe, expect, test } from "vitest";
import { restore } from "../../src/audit/index.js";
import { rememberSecret } from "../../src/base/index.js";
import { dryRun } from "../../src/runs/index.js";
import { erase, eraseKeeping, HOLD_PAY, tamperWith, whileRefusing } from "../audit/support.js";
import { rowtrail } from "../cli/command.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { rowsOf, servedProject, take } from "./helpers.js";

const shared = servedProject();
const VALUE = "Lovelace";
const MASK = [{ transformer: "mask.redact", config: { inField: "name" } }];
const step = (transformer, config) => ({ transformer, config });

/** The error of a sync, of a dry run, and all that the log has noted. */
async function errorsOf(p, source) {
  const { error } = await p.sync(source);
  const rehearsed = await dryRun(shared.project.store, p.config, {}, async () => "").catch(({ message }) => message);
  return [error, rehearsed, (await p.events()).map(({ note }) => note).join("\n")];
}

const FAULTS = {
  "a CSV file without its header": ["csv", `1,${VALUE},5\n2,Byron,6\n`, {}, /header row/],
  "a header that repeats a value": ["csv", `1,${VALUE},${VALUE}\n`, {}, /header row/],
  "a cell in the wrong column": ["csv", `id,name,pay\n1,5,${VALUE}\n`, { columns: { pay: "integer" } }, /"pay"/],
  "a row with too many cells": ["csv", `id,name,pay\n1,Ada,5,${VALUE}\n`, {}, /line 2/],
  "a quotation mark that isn't closed": ["csv", `id,name,pay\n1,"${VALUE},5\n`, {}, /line 2/],
  "broken JSON": ["json", `[{"id": 1, "name": ${VALUE}}]`, {}, /line 1/],
  "a value in place of a JSON row": ["json", `["${VALUE}"]`, {}, /expected an object/],
  "JSON rows by name": ["json", `{"${VALUE}": {"id": 1, "name": "Ada"}}`, {}, /"name"/],
};

describe.each(Object.entries(FAULTS))("the error for %s", (_name, [from, source, settings, stillSays]) => {
  test("shows no value where the pipeline masks", async () => {
    const p = await createPipeline(shared.project, { from, key: "id", sourceTransformers: MASK, ...settings });
    for (const text of await errorsOf(p, source)) {
      expect(text).toMatch(stillSays);
      expect(text).not.toContain(VALUE);
    }
  });
});

test("check hides a file's first row too, and a pipeline with nothing to hide shows it", async () => {
  const p = await createPipeline(shared.project, { from: "csv", key: "customer" });
  expect((await p.sync(`1,${VALUE},5\n`)).error).toContain(VALUE);
  await p.configure({ sourceTransformers: MASK });
  const { status, stdout, stderr } = await rowtrail(shared.project, "check");
  expect([status, stdout + stderr]).toEqual([1, expect.stringContaining("Values are hidden")]);
  expect(stdout + stderr).not.toContain(VALUE);
});

describe("an erased row doesn't come back", () => {
  const KEY = "ada@example.org";
  const csv = (...lines) => `id,name,pay\n${lines.join("\n")}\nbob@example.org,Bob,1\n`;
  async function erased(settings) {
    const p = await createPipeline(shared.project, {
      from: "csv",
      key: "id",
      columns: { pay: "integer" },
      ...settings,
    });
    await p.sync(csv(`${KEY},${VALUE},1`));
    await eraseKeeping(shared.project, p, KEY);
    return p;
  }
  const expectHidden = (text) => {
    expect(text).toContain("Values are hidden, since the pipeline has erased rows");
    expect(text).not.toMatch(new RegExp(`${KEY}|${VALUE}`));
  };

  test("through the source's errors, which still name other keys", async () => {
    const p = await erased();
    for (const source of [csv(`${KEY},1,${VALUE}`), `${KEY},${VALUE},1\n`])
      (await errorsOf(p, source)).forEach(expectHidden);
    expect((await p.sync(csv("bob@example.org,Bob,1"))).error).toContain('"bob@example.org"');
  });

  test.skipIf(!hasPostgres)("through the destination's errors", async () => {
    const p = await erased({ to: "table" });
    expectHidden((await whileRefusing(shared.project, p, () => p.sync(csv(`${KEY},x,1`, `c,${VALUE},1`)))).error);
    await shared.project.database.sql.unsafe(`create unique index on ${p.name}_out (name)`);
    expectHidden((await p.sync()).error);
  });

  test("through a restore that can't be planned", async () => {
    const p = await erased({ to: "json" });
    await p.configure({ destinationTransformers: [step("frames.drop_columns", { columns: ["id"] })] });
    shared.project.write(`${p.name}_out.json`, JSON.stringify([{ id: 1, [KEY]: VALUE }]));
    expectHidden(await restore(shared.project.store, p.config, { snapshot: 1, by: "test" }).catch(String));
  });

  test("through decisions, delivered changes, restores, reverts, past states or other rows' blame", async () => {
    const p = await createPipeline(shared.project, { to: "json", gate: HOLD_PAY });
    const rows = (pay) => [KEY, "bob"].map((id) => ({ id, pay, name: id === KEY ? VALUE : "Bob" }));
    await p.sync(rows(1));
    await p.reject(await p.sync(rows(2)), { comment: `Not for ${VALUE}` });
    const raised = await p.approve(await p.sync(rows(3)));
    await p.approve({ run: (await restore(shared.project.store, p.config, { snapshot: 1, by: "test" })).id });
    const server = await shared.serve([p]);
    await p.approve(await p.sync());
    const { revertRun } = await server.data(`mutation { revertRun(run: "${raised.run}") { run { id } } }`);
    const decided = "comment changes(first: 5) { nodes { key before after } }";
    const change = "change { key before after }";
    const query = `{
      run(id: "${revertRun.run.id}") { reasons warnings takenAlong plan { nodes { reasons ${change} } } }
      decisions(pipelines: ["${p.name}"]) { nodes { ${decided} } }
      rowEvents(pipelines: ["${p.name}"]) { nodes { ${change} decisions { ${decided} } restores { ${change} } } }
      pipeline(name: "${p.name}") {
        deliveredChanges { nodes { ${change} } } one: deliveredChanges(key: "${KEY}") { nodes { ${change} } }
        state(at: 1) { rows { nodes { data } } compare(to: 3) { changes { nodes { key before after } } } }
        there: state(at: 3, side: DESTINATION) { rows { nodes { data } } row(key: "${KEY}") { data } }
        found: state(at: 2) { rows(where: {column: "name", eq: "${VALUE}"}) { nodes { key } } }
        rowHistory(key: "${KEY}") { nodes { ${change} } }
        snapshot { row(key: "bob") { blame { delivery { decision { ${decided} } } } } } } }`;
    const secret = new RegExp(`${KEY}|${VALUE}`);
    expect(JSON.stringify(await server.data(query))).toMatch(secret);
    await erase(shared.project, p, KEY);
    expect(JSON.stringify(await server.data(query))).not.toMatch(secret);
  });

  test("through a comment", async () => {
    const p = await createPipeline(shared.project, { to: "json", gate: HOLD_PAY });
    const rows = (pay) => [KEY, "bob"].map((id) => ({ id, pay }));
    await p.sync(rows(1));
    await erase(shared.project, p, KEY);
    await p.approve(await p.sync(rows(2)), { comment: `Bob takes over from ${KEY.toUpperCase()}.` });
    expect((await p.events(["GateDecided"])).at(-1).note).toBe("Bob takes over from [erased].");
  });
});

test("a guess at a secret in a comment, a reason or a label comes back as it was written", async () => {
  const guesses = "right-s3cret-guess wrong-s3cret-guess";
  rememberSecret("right-s3cret-guess");
  const p = await createPipeline(shared.project, { to: "json", gate: HOLD_PAY });
  await p.sync(rowsOf(2, () => ({ pay: 1 })));
  const held = await p.sync(rowsOf(2, () => ({ pay: 2 })));
  const server = await shared.serve([p]);
  const { last } = await server.data(`mutation {
    approveChanges(run: "${held.run}", comment: "${guesses}") { __typename }
    pinSnapshot(pipeline: "${p.name}", snapshot: 1, label: "${guesses}") { __typename }
    last: eraseRow(pipeline: "${p.name}", key: 1, reason: "${guesses}") { pipeline { events { nodes {
      ... on GateDecided { decision { comment } } ... on SnapshotPinned { label } ... on RowErased { reason } } } } } }`);
  const texts = last.pipeline.events.nodes.flatMap((node) => node.decision?.comment ?? node.label ?? node.reason ?? []);
  expect(texts).toEqual([guesses, guesses, guesses]);
});

test("a monitor learns that a snapshot is pinned, and not its label", async () => {
  const p = await createPipeline(shared.project);
  await p.sync(rowsOf(1));
  const tokens = ["monitor", "operator"].map((role) => ({ name: role, role, token: `${role}-s3cret-t0ken` }));
  const server = await shared.serve([p], { tokens });
  const [monitor, operator] = tokens.map(({ token }) => server.as(token));
  const on = (fields) => `{ pipeline(name: "${p.name}") { ${fields} } }`;
  const after = (await monitor.data(on("events { pageInfo { endCursor } }"))).pipeline.events.pageInfo.endCursor;
  await operator.data(`mutation { pinSnapshot(pipeline: "${p.name}", snapshot: 1, label: "${VALUE}") { __typename } }`);
  const pinned = "... on SnapshotPinned { label }";
  for (const [client, label] of [
    [monitor, "Pinned"],
    [operator, VALUE],
  ]) {
    const { pipeline } = await client.data(on(`snapshot { label } events(after: "${after}") { nodes { ${pinned} } }`));
    const live = client.overWebSocket(
      `subscription { pipelineEvents(pipeline: "${p.name}", after: "${after}") { ${pinned} } }`,
    );
    expect([pipeline.snapshot, ...pipeline.events.nodes, ...(await take(live, 1))]).toEqual(Array(3).fill({ label }));
  }
});

test("a monitor learns that the log was altered, and not at which key", async () => {
  const p = await createPipeline(shared.project, { key: "id" });
  await p.sync([{ id: VALUE, pay: 1 }]);
  await tamperWith(shared.project, `update row_versions set data = '["x"]' where pipeline_id = ${await p.id()}`);
  const tokens = ["monitor", "reader"].map((role) => ({ name: role, role, token: `${role}-s3cret-t0ken` }));
  const server = await shared.serve([p], { tokens });
  const query = `mutation { verify(pipeline: "${p.name}") { intact problem } }`;
  const [monitor, reader] = await Promise.all(tokens.map(({ token }) => server.as(token).data(query)));
  expect(reader.verify).toEqual({ intact: false, problem: expect.stringContaining(VALUE) });
  expect(monitor.verify).toEqual({ intact: false, problem: expect.not.stringContaining(VALUE) });
});
