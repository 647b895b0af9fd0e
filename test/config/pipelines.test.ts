import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import {
  folder,
  load,
  pipelineOf,
  problemsOf,
  WITH_EVERY_KEY,
  WITHOUT_KEY_OR_COLUMNS,
  withPipeline,
  withSource,
} from "./files.js";

test("a file that names no key and no columns loads, with the defaults", async () => {
  const endpoint = (name, table) => {
    const connection = { settings: { connection_string: "connection_string" } };
    return { name, type: "Sqlserver", connection, config: { table }, directory: folder };
  };
  const rename = {
    transformer: "frames.rename_columns",
    config: { columns: [{ name: "full_name" }, { id: "identifier" }] },
  };
  expect(await pipelineOf(WITHOUT_KEY_OR_COLUMNS)).toEqual({
    name: "sync-with-diff",
    source: endpoint("src", "src_table"),
    destination: endpoint("dst", "dst_table"),
    declaredTypes: new Map(),
    renamedColumns: new Map(),
    ignoreColumns: [],
    hashing: { trim: true, precision: null },
    staging: { chunkSize: 5000, retention: 10, keep: null, historyDays: null },
    reconcile: false,
    fullReadHours: 24,
    gate: { mode: "auto", exemptColumns: [], exemptChecks: [], rules: [] },
    gated: true,
    neighbours: [],
    transformers: { source: [], destination: [], insertion: [], deletion: [], diff: [rename] },
    diff: { destination: endpoint("diff", "sync_diffs"), deletes: "keys", split: true },
  });
});

test("every further key arrives", async () => {
  const { pipelines, api } = await load(WITH_EVERY_KEY, {
    HOOK_URL: "https://chat.example/h",
    REPORTING_TOKEN: "12345678",
  });
  expect(api.tokens).toEqual([{ name: "reporting", role: "reader", token: "12345678", pipelines: ["orders"] }]);
  expect(pipelines[0]).toMatchObject({
    key: ["org", "id"],
    declaredTypes: new Map([["zip", { type: "text" }]]),
    ignoreColumns: ["seen_at"],
    renamedFrom: "old-name",
    hashing: { trim: false, precision: { score: 2 } },
    staging: { chunkSize: 200, retention: 3, keep: { daily: 7, monthly: 24, timezone: "UTC" }, historyDays: 365 },
    reconcile: true,
    schedule: { cron: "*/15 * * * *", timezone: "Europe/Stockholm" },
    notify: { webhook: "https://chat.example/h", on: ["held", "failed"] },
    gate: {
      mode: "off",
      maxDeletes: { value: "10", percent: true },
      maxInserts: { value: "500", percent: false },
      rules: [{ name: "pay", changedByMoreThan: { value: "20", percent: true } }, { onlyColumns: ["title"] }],
    },
    diff: { deletes: "rows", split: false },
  });
});

const v1Cases = JSON.parse(readFileSync(new URL("../fixtures/v1-cases.json", import.meta.url), "utf8"));
test.each(v1Cases)("the V1 file $name loads as JSON, with its transformers at their hooks", async ({ config }) => {
  const { transformers } = await pipelineOf(JSON.stringify(config, null, "\t"));
  for (const hook of ["source", "destination", "insertion", "deletion"]) {
    expect(transformers[hook]).toEqual(config.sync[0][`${hook}Transformers`] ?? []);
  }
});

describe("comparisonColumns", () => {
  test.each([
    ["{code: UInt8, 2024: Utf8, at: Datetime}"],
    ["[{code: Uint8}, {2024: Utf8}, {at: Datetime}]"],
    ["[{name: code, type: UInt8, unique: yes}, {name: 2024, type: Utf8}, {name: at, type: Datetime}]"],
  ])("gives the key, the names and the casts from %s", async (form) => {
    const { key, comparedColumns, declaredTypes } = await pipelineOf(withPipeline(`comparisonColumns: ${form}`));
    expect([key, comparedColumns]).toEqual([["code"], ["code", "2024", "at"]]);
    expect(Object.fromEntries(declaredTypes)).toEqual({
      code: { type: "integer", cast: "UInt8" },
      2024: { type: "text", cast: "Utf8" },
    });
  });

  test("comes after key and before uniqueColumns", async () => {
    const lines = [
      "destination: db",
      "destinationConfig: {table: t, uniqueColumns: [c]}",
      "comparisonColumns: {b: Utf8}",
      "key: a",
    ];
    const keyWith = async (count) => (await pipelineOf(withPipeline(...lines.slice(0, count)))).key;
    expect([await keyWith(4), await keyWith(3), await keyWith(2)]).toEqual([["a"], ["b"], ["c"]]);
  });
});

describe("an unnamed sync", () => {
  const file = (...tables) =>
    withPipeline() +
    tables.map((table) => `  - {source: file, destination: db, destinationConfig: {table: '${table}'}}\n`).join("");
  const namesOf = async (text) => (await load(text)).pipelines.map(({ name }) => name);

  test("has the same name wherever it stands", async () => {
    expect(await namesOf(file("a", "hr.b"))).toEqual(["file", "file-to-db.a", "file-to-db.hr.b"]);
    expect(await namesOf(file("hr.b", "a"))).toEqual(["file", "file-to-db.hr.b", "file-to-db.a"]);
  });

  test("needs a name when another would get the same", async () => {
    expect(await problemsOf(file("a", "a"))).toEqual([
      '8:5: two pipelines are named "file-to-db.a". Give this one a name.',
    ]);
  });
});

describe("a mistake is named at its line", () => {
  const step = (text) => `sourceTransformers: [${text}]`;
  test.each([
    ["stagin: {}", 'has no key "stagin". Did you mean "staging"?'],
    ["staging: {chunksize: 5}", 'has no key "chunksize". Did you mean "chunkSize"?'],
    ["staging: {chunkSize: 0}", 'staging.chunkSize must be at least 1, not "0".'],
    ["staging: {retention: many}", 'must be a number, not "many"'],
    ["destination: bd", 'there is no source named "bd". Did you mean "db"?'],
    ["destinationConfig: {table: t}", "there is a destinationConfig but no destination"],
    ["columns: {zip: txt}", 'Did you mean "text"?'],
    ["comparisonColumns: {id: int64}", 'Did you mean "Int64"?'],
    ["comparisonColumns: [{name: id}]", 'needs the key "type"'],
    ["key: [a, a]", "names a column twice"],
    ["gate: {maxDeletes: 1.5}", "must be a whole number of rows"],
    ["gate: {rules: [{name: a, action: hold}, {name: b, action: approve}]}", "can never match"],
    ['schedule: {cron: "61 * * * *"}', 'schedule.cron can\'t be "61 * * * *"'],
    ['schedule: {cron: "0 0 31 2 *"}', "that time never comes"],
    ['schedule: {cron: "0 12 * * ? *"}', 'end with the year in AWS. For what AWS means by it, write "0 12 * * *".'],
    ['schedule: {cron: "0 12 ? * 2-6 *"}', 'write "0 12 * * MON-FRI"'],
    ['schedule: {cron: "0/15 8/2 1 * ? *"}', 'write "*/15 8-23/2 1 * *"'],
    ['schedule: {cron: "cron(15 10 ? * 6L *)"}', 'write "15 10 * * FRI#L"'],
    ['schedule: {cron: "0 12 1 1 * 2099"}', 'write "0 0 12 1 1 * 2099"'],
    ['schedule: {cron: "0 0 12 ? * 6#3"}', 'For what Quartz means by it, write "0 12 * * FRI#3"'],
    ['schedule: {cron: "30 0 12 ? * 2 *"}', 'write "30 0 12 * * MON *"'],
    ['schedule: {cron: "? 12 * * *"}', "only the day and the weekday can be ?"],
    ['schedule: {cron: "0 0 * * *", timezone: Stockholm}', "must be an IANA time zone"],
    ["renamedFrom: file", "a pipeline here still has that name"],
    ["diff: {destination: {type: Csv, name: db, config: {table: t}}}", "Make them agree"],
    [step("{transformer: strings.lowercas}"), 'Did you mean "strings.lowercase"?'],
    [step("{transformer: itop.orgcod}"), 'Did you mean "itop.orgcode"?'],
    [step("{transformer: strings.add_prefix, config: {inField: a, prefx: b}}"), 'Did you mean "prefix"?'],
    [step("{transformer: regex.replace, config: {inField: a, query: '(', replace: b}}"), "isn't a valid pattern"],
    ["diff: {transformers: [{transformer: frames.distinct}]}", 'needs the key "columns"'],
  ])("%s", async (line, message) => {
    const problems = await problemsOf(withPipeline(line));
    expect(problems).toEqual([expect.stringContaining(message)]);
    expect(problems[0]).toMatch(/^7:\d+: /);
  });

  test("and so is every other one in the file, in order", async () => {
    const scope = "api: {tokens: [{name: t, role: reader, token: abcdefgh, pipelines: [order]}]}";
    const problems = await problemsOf(
      withPipeline("name: orders", "reconcile: maybe", "sourceConfig: {table: t}") + scope,
    );
    expect(problems.map((problem) => Number.parseInt(problem, 10))).toEqual([8, 9, 10]);
    expect(problems[2]).toContain('there is no pipeline named "order". Did you mean "orders"?');
  });
});

test("a type that doesn't exist is refused, with those that do", async () => {
  expect(await problemsOf(withSource("Oracle", "{}"))).toEqual([
    expect.stringMatching(
      /^3:21: there is no source type "Oracle". The types are Postgresql, .*Xml, Excel.*Itop, Static/,
    ),
  ]);
});

test("a source that can only be read is no destination", async () => {
  const text = withSource("Parquet", "{path: a.parquet}", "{}, destination: a");
  expect(await problemsOf(text)).toEqual([expect.stringContaining("is of type Parquet, which can't be a destination")]);
});

test.each(["0 12 * * 1", "0 12 ? * 1", "*/10 * * * * *", "0 0 12 * * ?", "0 0 12 ? * FRI#3 *", "@daily"])(
  "the cron expression %s has one meaning, and is accepted",
  async (cron) => {
    expect((await pipelineOf(withPipeline(`schedule: {cron: "${cron}"}`))).schedule.cron).toBe(cron);
  },
);
