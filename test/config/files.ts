import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { loadConfig } from "../../src/config/index.js";
import { connectors } from "../../src/connectors/index.js";

export const folder = mkdtempSync(join(tmpdir(), "rowtrail-config-"));
afterAll(() => rmSync(folder, { recursive: true }));

export function load(content, env = {}) {
  const path = join(folder, "rowtrail.yaml");
  writeFileSync(path, content);
  return loadConfig(path, connectors, env);
}

/** The error's lines, each as `line:column: message`. */
export async function problemsOf(content, env = {}) {
  const error = await load(content, env).then(
    () => new Error("It loaded"),
    (error) => error,
  );
  expect(error).toMatchObject({ code: "BAD_CONFIG" });
  return error.message.replaceAll(`${join(folder, "rowtrail.yaml")}:`, "").split("\n");
}

/** A valid file whose one pipeline also has these lines, the first of them on line 7. */
export function withPipeline(...lines) {
  return `version: V1
sources:
  - {name: file, type: Csv, connection: {path: a.csv}}
  - {name: db, type: Postgresql, connection: {settings: {connection_string: "postgres://db/app"}}}
sync:
  - source: file
${lines.map((line) => `    ${line}\n`).join("")}`;
}

/** A valid file whose one source, on line 3, has this type and connection. */
export function withSource(type, connection, sourceConfig = "{}") {
  return `version: V1
sources:
  - {name: a, type: ${type}, connection: ${connection}}
sync:
  - {source: a, sourceConfig: ${sourceConfig}}
`;
}

export async function pipelineOf(content, env = {}) {
  return (await load(content, env)).pipelines[0];
}

export const WITHOUT_KEY_OR_COLUMNS = `version: V1
sources:
  - {name: src, type: Sqlserver, connection: {settings: {connection_string: connection_string}}}
  - {name: dst, type: Sqlserver, connection: {settings: {connection_string: connection_string}}}
  - {name: diff, type: Sqlserver, connection: {settings: {connection_string: connection_string}}}
sync:
  - name: sync-with-diff
    source: src
    sourceConfig: {table: src_table}
    destination: dst
    destinationConfig: {table: dst_table}
    diff:
      destination: {type: Sqlserver, name: diff, config: {table: sync_diffs}}
      transformers:
        - transformer: frames.rename_columns
          config:
            columns:
              - name: full_name
              - id: identifier
`;

export const WITH_EVERY_KEY = `${withPipeline(
  "name: orders",
  "key: [org, id]",
  "columns: {zip: text}",
  "ignoreColumns: [seen_at]",
  "renamedFrom: old-name",
  "hashing: {trim: false, precision: {score: 2}}",
  "staging:",
  "  chunkSize: ${CHUNK_SIZE:-200}",
  "  retention: 3",
  "  keep: {daily: 7, monthly: 24, timezone: UTC}",
  "  historyDays: 365",
  "reconcile: true",
  'schedule: {cron: "*/15 * * * *", timezone: Europe/Stockholm}',
  'notify: {webhook: "${HOOK_URL}", on: [held, failed]}',
  "gate:",
  "  mode: off",
  "  maxDeletes: 10%",
  "  maxInserts: 500",
  "  rules:",
  "    - {name: pay, action: hold, kinds: [UPDATE], columns: [salary], changedByMoreThan: 20%}",
  "    - {name: titles, action: approve, kinds: [UPDATE], onlyColumns: [title]}",
  "diff: {deletes: rows, split: false}",
)}api:
  tokens:
    - {name: reporting, role: reader, token: "\${REPORTING_TOKEN}", pipelines: [orders]}
`;

/** A file whose one group also has these lines, the first of them on line 10. */
export function withGroup(...lines) {
  return `version: V1
sources:
  - {name: file, type: Csv, connection: {path: a.csv}}
  - {name: prod, type: Postgresql, connection: {settings: {connection_string: "postgres://db/app"}}}
  - {name: warehouse, type: Postgresql, connection: {settings: {connection_string: "postgres://db/copy"}}}
sync:
  - name: shop
    source: prod
    destination: warehouse
${lines.map((line) => `    ${line}\n`).join("")}`;
}
