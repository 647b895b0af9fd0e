import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { redact } from "../../src/base/index.js";
import { loadConfig } from "../../src/config/index.js";
import { connectors, openDestination } from "../../src/connectors/index.js";
import { folder, load, pipelineOf, problemsOf, withGroup, withPipeline, withSource } from "./files.js";

const save = (name, content) => writeFileSync(join(folder, name), content);
const namesMissing = ({ missing }) => missing?.map(({ name }) => name);

describe("a secret's file", () => {
  test.each([
    ["in-file", "in-file"],
    ["in-file\n", "in-file"],
    ["in-file\n  \n", "in-file"],
    ["\ufeffin-file\r\n\r\n", "in-file"],
    [Buffer.from("\ufeffin-file\r\n", "utf16le"), "in-file"],
    [" $& ${A} #: \n", " $& ${A} #: "],
    ["first\r\nsecond\r\n", "first\nsecond"],
  ])("%j gives %j, which is never shown", async (content, value) => {
    save("a secret", content);
    expect((await pipelineOf(withPipeline('key: "<${file:a secret}>"'))).key).toEqual([`<${value}>`]);
    expect(redact(`<${value}>`)).toBe("<***>");
    expect((await problemsOf(withPipeline('reconcile: "${file:a secret}"'))).join()).not.toContain(value);
  });

  test.each([
    ["${file:absent:-other}", "other"],
    ["$${file:absent}", "${file:absent}"],
    ["${file:-other}", "other"],
  ])("%s gives %s", async (written, value) => {
    expect((await pipelineOf(withPipeline(`key: ${written}`))).key).toEqual([value]);
  });

  test.each([
    ["absent", undefined, "there is no such file"],
    ["empty", "\n", "it is empty"],
    ["latin", Buffer.from("sésame", "latin1"), "this isn't UTF-8 text"],
    ["large", "a".repeat(3_000_000), "it is larger than 2 MB"],
    ["folder", null, "this is a folder"],
  ])("is missing if it is %s", async (name, content, reason) => {
    if (content === null) mkdirSync(join(folder, name));
    else if (content) save(name, content);
    const { missing } = await pipelineOf(withPipeline(`key: \${file:${name}}`));
    const path = join(folder, name);
    expect(missing).toEqual([
      { name: path, message: expect.stringContaining(`:7:10: the secret in ${path} can't be read: ${reason}`) },
    ]);
  });

  test("isn't read again when the files of an earlier load are given", async () => {
    save("rotated", "before");
    const { path, files } = await load(withPipeline("key: ${file:rotated}"));
    save("rotated", "after");
    save("rowtrail.yaml", "[");
    expect((await loadConfig(path, connectors, {}, { files })).pipelines[0].key).toEqual(["before"]);
  });
});

describe("a variable that isn't set", () => {
  test("stops those that use its source in any way, and no others", async () => {
    const config = await load(`version: V1
sources:
  - {name: file, type: Csv, connection: {path: a.csv}}
  - {name: good, type: Postgresql, connection: {settings: {connection_string: "postgres://db/app"}}}
  - {name: db, type: Postgresql, connection: {settings: {host: h, port: "\${PORT}", username: u, password: p, database: d}}}
  - {name: unused, type: Csv, connection: {path: "\${UNUSED}"}}
sync:
  - {name: free, source: file}
  - {name: reads, source: db, sourceConfig: {table: t}}
  - {name: writes, source: file, destination: db, destinationConfig: {table: t}}
  - {name: diffs, source: file, diff: {destination: {name: db, config: {table: d}}}}
  - {name: group, source: good, tables: [{table: t, diff: {destination: {name: db, config: {table: d}}}}]}
`);
    expect([...config.pipelines, ...config.groups].map(namesMissing)).toEqual([undefined, ...Array(4).fill(["PORT"])]);
    expect(() => openDestination(config.pipelines[2].destination)).toThrow(
      /5:\d+: the environment variable PORT isn't set/,
    );
  });

  test.each([
    "reconcile: ${X}",
    'staging: {retention: "${X}"}',
    'schedule: {cron: "${X}"}',
    'gate: {maxDeletes: "${X}"}',
    'notify: {webhook: "https://chat.example/${X}"}',
    'notify: {webhook: "https://chat.example", secret: "${X}"}',
    'sourceTransformers: [{transformer: mask.hmac, config: {inField: a, secret: "${X}"}}]',
  ])("stops a pipeline or a group with %s, which keeps no half of a setting", async (line) => {
    const [group] = (await load(withGroup("tables: [a]", line))).groups;
    for (const stopped of [await pipelineOf(withPipeline(line)), group]) {
      expect(namesMissing(stopped)).toEqual(["X"]);
      expect([stopped.notify, stopped.schedule]).toEqual([undefined, undefined]);
    }
  });

  test.each([
    `${withPipeline()}api: {tokens: [{name: t, role: reader, token: "\${X}"}]}`,
    `${withPipeline()}api: {tokens: [{name: t, role: reader, token: "\${file:X}"}]}`,
    withPipeline("renamedFrom: ${X}"),
    withPipeline("destination: ${X}"),
    withSource('"${X}"', "{path: a.csv}"),
    withSource("Postgresql", '{settings: {connection_string: "postgres://db/app"}}', '{table: "${X}"}'),
    withPipeline("reconcile: ${X}", "staging: {chunksize: 1}"),
  ])("refuses the file if all need it, or if there is another problem (%#)", async (text) => {
    expect((await problemsOf(text)).join()).toMatch(/X (isn't set|can't be read)/);
  });
});

describe("notify", () => {
  const notifying = (settings, webhook = "https://chat.example") =>
    withPipeline(`notify: {webhook: "${webhook}", ${settings}}`);

  test.each([
    ["https://hooks.slack.com/services/T/B/x", "slack"],
    ["https://hooks.slack.com/triggers/T/1/x", "json"],
    ["https://a.b.environment.api.powerplatform.com:443/powerautomate/automations/direct", "teams"],
    ["https://prod-1.westus.logic.azure.com/workflows/a", "teams"],
    ["https://chat.example/hooks.slack.com/services/", "json"],
  ])("%s takes %s", async (webhook, format) => {
    expect((await pipelineOf(notifying("", webhook))).notify.format).toBe(format);
  });

  test.each([
    ["90s", 90],
    ["1h30m", 5400],
    ["1.5 days", 129_600],
  ])("staleAfter: %s", async (text, seconds) => {
    expect((await pipelineOf(notifying(`staleAfter: ${text}`))).notify.staleAfterSeconds).toBe(seconds);
  });

  test.each([
    ["staleAfter: 30", "with its unit"],
    ["staleAfter: 1 month", "with its unit"],
    ["staleAfter: 0h", "at least 1s"],
    ["staleAfter: 1h, on: [held]", "lacks stale"],
    ["on: [stale]", "needs a limit"],
    ["secret: zq1", "must be whsec_"],
    ['secret: "${X:-}"', "must be whsec_"],
    ["secret: ", "is empty"],
  ])("%s is refused", async (settings, message) => {
    expect(await problemsOf(notifying(settings))).toEqual([expect.stringContaining(message)]);
  });
});
