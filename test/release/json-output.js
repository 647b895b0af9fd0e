// What each command prints with --json, as a line for each member and its type.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

/** A null says nothing of a member's type, only that it is there. */
function members(value, path) {
  if (value === null) return [path];
  if (Array.isArray(value)) return [path, ...value.flatMap((item) => members(item, `${path}[]`))];
  if (typeof value !== "object") return [path, `${path}: ${typeof value}`];
  return [path, ...Object.entries(value).flatMap(([name, member]) => members(member, `${path}.${name}`))];
}

const CONFIG = {
  version: "V1",
  sources: [
    { name: "in", type: "Csv", connection: { path: "trees.csv" } },
    { name: "out", type: "Json", connection: { path: "trees.json" } },
  ],
  sync: [
    {
      name: "trees",
      source: "in",
      destination: "out",
      gate: { rules: [{ name: "height", action: "hold", kinds: ["UPDATE"], columns: ["height"] }] },
    },
  ],
};

/** `program` is the command line. Without `databaseUrl` the store is embedded in `directory`. */
export function jsonOutput({ program, directory, databaseUrl = "" }) {
  const names = [];
  function run(command, ...args) {
    const words = [program, ...command.split(" "), ...args, "--json", "-c", "trees.config.json"];
    const options = { cwd: directory, env: { ...process.env, DATABASE_URL: databaseUrl }, encoding: "utf8" };
    const { status, stdout, stderr } = spawnSync(process.execPath, words, options);
    if (status !== 0 && status !== 3) throw new Error(`rowtrail ${command} failed: ${stdout}${stderr}`);
    const lines = stdout.trim().split("\n").map(JSON.parse);
    names.push(...lines.flatMap((line) => members(line, `rowtrail ${command} prints $`)));
    return lines[0];
  }
  const write = (name, text) => writeFileSync(join(directory, name), text);
  write("trees.config.json", JSON.stringify(CONFIG));
  write("trees.csv", "id,height\n1,10\n2,20\n3,30\n");
  run("check");
  run("sync");
  write("trees.csv", "id,height,name\n1,11,\n2,22,\n4,40,\n");
  run("sync --dry-run");
  const held = run("sync").run;
  run("review", "trees");
  run("approve", held, "--key", "1", "--comment", "It grew");
  run("reject", held);
  run("history", "trees", "1");
  run("compare", "trees", "1", "2");
  run("blame", "trees", "1");
  for (const command of ["rows", "changes", "changes --delivered", "decisions --changes"]) run(command, "trees");
  run("reject", run("revert", held).run);
  run("pin", "trees", "1", "--label", "spring");
  for (const command of ["runs", "snapshots", "export", "pause", "resume"]) run(command, "trees");
  run("restore", "trees", "1");
  run("unpin", "trees", "1");
  run("erase", "trees", "3", "--reason", "It was felled");
  run("verify");
  run("store rebuild");
  run("store export", "trees.backup");
  return names;
}
