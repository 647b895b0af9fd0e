import { describe, expect, test } from "vitest";
import { redact } from "../../src/base/index.js";
import { load, pipelineOf, problemsOf, withPipeline, withSource } from "./files.js";

describe("a variable", () => {
  const env = { A: "x: [y] # ${B}", EMPTY: "", DIGITS: "007" };
  test.each([
    ["${A}", "x: [y] # ${B}"],
    ["a${DIGITS}b${DIGITS}", "a007b007"],
    ["${DIGITS}", "007"],
    ["${UNSET:-some thing}", "some thing"],
    ["${EMPTY:-d}", "d"],
    ["a${EMPTY}", "a"],
    ["$${A} $A $${A:?}", "${A} $A ${A:?}"],
  ])("%s gives %s", async (written, value) => {
    expect((await pipelineOf(withPipeline(`key: ${written}`), env)).key).toEqual([value]);
  });

  test.each([
    withSource("Postgresql", '{settings: {connection_string: "${EMPTY}"}}', "{table: t}"),
    withSource("Csv", '{path: "${EMPTY}"}'),
    withPipeline("reconcile: ${EMPTY}"),
  ])("is named when it is empty and the setting can't be (%#)", async (text) => {
    expect((await problemsOf(text, env)).at(-1)).toMatch(/\. The environment variable EMPTY is empty\.$/);
  });

  test("becomes a number or a boolean where one is needed", async () => {
    const text = withPipeline("reconcile: ${ON}", 'staging: {chunkSize: "${SIZE}"}');
    expect(await pipelineOf(text, { ON: "true", SIZE: "25" })).toMatchObject({
      reconcile: true,
      staging: { chunkSize: 25 },
    });
  });

  test.each([
    ["name: ${UNSET}", "7:11: the environment variable UNSET isn't set."],
    ["name: ${constructor}", "the environment variable constructor isn't set."],
    ["key: [${A}]", 'a variable needs quotes: "${NAME}"'],
    ...["${A:?}", "${A-d}", "${ A }", "${env.A}", "${{ A }}", "${file:}", "${file:?}"].map((form) => [
      `key: ${form}`,
      "a variable is written",
    ]),
  ])("%s is refused once", async (line, message) => {
    expect(await problemsOf(withPipeline(line), env)).toEqual([expect.stringContaining(message)]);
  });

  test.each([
    ["regex.replace", { inField: "a", query: "(?P<year>\\d+)(.)", replace: "${year}${2}" }],
    ["strings.format", { inField: "a", format_string: "${value} ${value:.2f}" }],
  ])("isn't looked for in what %s reads itself", async (transformer, config) => {
    const text = withPipeline(`sourceTransformers: ${JSON.stringify([{ transformer, config }])}`);
    expect((await pipelineOf(text)).transformers.source).toEqual([{ transformer, config }]);
  });
});

describe("sourcesFromEnv", () => {
  const text = "version: V1\nsourcesFromEnv: SOURCES\nsync: [{source: a}]";
  const source = { name: "a", type: "Csv", connection: { path: "${NOT_FILLED}.csv" } };

  test.each([[[source]], [source]])("reads %j", async (sources) => {
    expect((await pipelineOf(text, { SOURCES: JSON.stringify(sources) })).source).toMatchObject(source);
  });

  test.each([
    [undefined, 'names the environment variable "SOURCES", which isn\'t set'],
    ['[{"password": "half', "must hold a JSON array"],
    [JSON.stringify([{ ...source, connection: { pth: "a" } }]), 'Did you mean "path"?'],
  ])("reports %s at its own line", async (SOURCES, message) => {
    const problems = await problemsOf(text, { SOURCES });
    expect(problems).toEqual([expect.stringContaining(message)]);
    expect(problems[0]).toMatch(/^2:/);
  });

  test("can't stand beside sources", async () => {
    expect(await problemsOf(`${withPipeline()}sourcesFromEnv: S`, { S: "[]" })).toEqual([
      expect.stringContaining("not both"),
    ]);
  });
});

describe("secrets", () => {
  const database = (type, settings) => withSource(type, `{settings: ${settings}}`, "{table: t}");
  const rest = (settings, request = "{}") =>
    withSource("Rest", `{settings: {base_url: 'https://api.example', ${settings}}}`, `{listRequest: ${request}}`);

  test.each([
    ["in/url", database("Postgresql", "{connection_string: 'postgres://u:in%2Furl@db/app'}")],
    [
      "in;braces",
      database("Sqlserver", "{connection_string: 'Server=db;User Id=u;Password={in;braces};Database=app'}"),
    ],
    ["000123.10", database("Postgresql", "{host: db, port: 5432, username: u, password: 000123.10, database: app}")],
    ["in-bearer", rest("authentication: {bearer: true, bearer_token: in-bearer}")],
    ["in-header", rest("headers: {X-Api-Key: in-header}")],
    ["in-query", rest("", "{query: {access_token: in-query}}")],
    ["in-hmac", withPipeline("sourceTransformers: [{transformer: mask.hmac, config: {inField: a, secret: in-hmac}}]")],
    ["https://chat.example/in-hook", withPipeline("notify: {webhook: 'https://chat.example/in-hook'}")],
  ])("are hidden from then on: %s", async (secret, text) => {
    expect(redact(`<${secret}>`)).toContain(secret);
    await load(text);
    expect(redact(`<${secret}>`)).toBe("<***>");
  });

  test("don't include parameters that only sound like one", async () => {
    await load(rest("", "{query: {sort_key: surname, author: tove, passenger: adult}}"));
    expect(redact("surname tove adult")).toBe("surname tove adult");
  });

  // Each is too short to be remembered, so only the wording keeps it out.
  test.each([
    withSource("Postgresql", "zq1", "{table: t}"),
    database("Postgresql", "{connection_string: x, password:zq1}"),
    database("Postgresql", "{connection_string: x, password: a,zq1}"),
    database("Postgresql", '{password: "zq1\\q"}'),
    database("Postgresql", "{password: *zq1}"),
    database("Postgresql", "{password: !zq1 a}"),
    `${withPipeline()}api: {tokens: [{name: t, role: reader, token: zq1}]}`,
    `${withPipeline()}api: {tokens: [zq1]}`,
    withPipeline("notify: {webhook: zq1}"),
    withPipeline("reconcile: ${SECRET}"),
    withPipeline("destination: ${SECRET}"),
  ])("are never quoted in an error (%#)", async (text) => {
    expect((await problemsOf(text, { SECRET: "zq1" })).join()).not.toContain("zq1");
  });
});
