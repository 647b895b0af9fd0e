// Writes what test/release/ holds later versions to, in test/fixtures/release/format-N, where N counts the migrations.
// It needs Postgres's programs. Run it when releasing; `--replace` is for a format that nobody has yet.
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { FIXTURES, migrationDigests } from "../test/release/fixtures.js";
import { tellStory } from "../test/release/story.js";
import { compileSource, readJson, root } from "./project.js";
import { findPostgresPrograms, startCluster } from "./throwaway-cluster.js";

function refuse(message) {
  console.error(message);
  process.exit(1);
}

/** Plain statements, without psql's commands, the session's settings and comments, so that any client can run them. */
function dump(programs, url) {
  const flags = ["--column-inserts", "--no-owner", "--no-privileges", "--schema=rowtrail"];
  const text = execFileSync(join(programs, "pg_dump"), [...flags, url], { encoding: "utf8" });
  const statements = text
    .slice(text.indexOf("CREATE SCHEMA"))
    .replace(/^(--|-- .*|\\unrestrict .*|SET default_.*)\n/gm, "");
  return [
    "-- Written by scripts/release-fixtures.js. The job queue is disposable, and is left out.",
    "SET LOCAL check_function_bodies = false;",
    statements.replace(/\n{2,}/g, "\n"),
  ].join("\n");
}

const migrations = migrationDigests();
const target = join(FIXTURES, `format-${migrations.length}`);
if (existsSync(target) && !process.argv.includes("--replace")) {
  refuse(`${relative(root, target)} exists. If that format was never released, add --replace.`);
}
const programs = findPostgresPrograms() ?? refuse("Install Postgres 15 or later, with pg_dump.");

const directory = mkdtempSync(join(tmpdir(), "rowtrail-release-"));
process.on("exit", () => rmSync(directory, { recursive: true, force: true }));
const load = compileSource();

const { url } = await startCluster(programs);
const store = await (await load("log/store")).openStore({ databaseUrl: url, directory });
await tellStory(load, store, directory);
const { ok, pipelines, problems } = await (await load("log/verify/index")).verify(store, {});
if (!ok) refuse(`The store doesn't verify: ${JSON.stringify(problems)}`);
await store.close();

const release = { version: readJson("package.json").version, migrations, verified: pipelines };
const statements = dump(programs, url);
rmSync(target, { recursive: true, force: true });
mkdirSync(target, { recursive: true });
writeFileSync(join(target, "store.sql"), statements);
writeFileSync(join(target, "release.json"), `${JSON.stringify(release, null, 2)}\n`);
writeFileSync(join(target, "schema.graphql"), (await load("api/schema/index")).printedSchema());
for (const name of ["rowtrail.json", "staff.json"]) copyFileSync(join(directory, name), join(target, name));
console.error(`Wrote ${relative(root, target)}`);
process.exit();
