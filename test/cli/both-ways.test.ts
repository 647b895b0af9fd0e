import { afterAll, beforeAll, expect, test } from "vitest";
import { syncNow } from "../../src/runs/index.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource, postgresSource } from "../support/project.js";
import { createServer } from "../support/server.js";
import { HOLDING_CUSTOMERS, newCustomer, SMALL_SHOP } from "../support/small-shop.js";
import { people, rowtrail } from "./command.js";
import { elsewhere, grant, startProxy, tokenOf, workerFor } from "./served.js";

/** Each command starts two processes, so those marked with a + wait for the long run. */
const chosen = (lines) =>
  lines.filter((line) => process.env.PROPERTY_RUNS || line[0] !== "+").map((line) => line.replace(/^\+/, ""));

const AWKWARD = String.raw`{"id": 99, "name": "=1\u001b[31m \ud800\n", "big": 12345678901234567890.10, "__proto__": {"n": 1e400}}`;
const gate = { rules: [{ name: "pay", action: "hold", kinds: ["UPDATE"], columns: ["pay"] }] };
let [project, server, worker, proxy, remote] = [];

function setRows(file, pay, count = 30) {
  project.write(file, `${JSON.stringify(people(count, { pay })).slice(0, -1)},${AWKWARD}]`);
}

beforeAll(async () => {
  project = await createProject();
  const pipeline = (name, source, more) => ({ name, source, destination: `${name}_out`, key: "id", gate, ...more });
  const twins = ["here", "there"].map((name) => pipeline(name, "twin", { diff: { destination: { name: "log" } } }));
  const shop = hasPostgres && [await project.borrowDatabase(), await project.borrowDatabase()];
  const config = await project.configure({
    sources: [
      ...["in", "twin", "people_out", "here_out", "there_out"].map((name) => fileSource(name, `${name}.json`)),
      { name: "log", type: "Static", connection: { static: [] } },
      ...(shop ? [postgresSource("from", shop[0].url), postgresSource("to", shop[1].url)] : []),
    ],
    sync: [
      pipeline("people", "in"),
      ...twins,
      ...(shop ? [{ name: "shop", source: "from", destination: "to", ...HOLDING_CUSTOMERS }] : []),
    ],
    api: { tokens: [grant("admin")] },
  });
  const sync = (runnable) => syncNow(project.store, runnable, { triggeredBy: "test", reconcile: false });
  setRows("twin.json", 1);
  project.write("people_out.json", '[{"id": 1, "name": "found", "pay": 1}]');
  for (const [pay, count] of [
    [1, 28],
    [1, 30],
    [2, 29],
  ]) {
    setRows("in.json", pay, count);
    await sync(config.pipelines[0]);
  }
  for (const statements of shop ? [SMALL_SHOP, newCustomer(31)] : []) {
    await shop[0].sql.unsafe(statements);
    await sync(config.groups[0]);
  }
  server = await createServer(project, config);
  worker = await workerFor(project, config);
  proxy = await startProxy(server.url);
  remote = elsewhere(project, proxy.url, tokenOf("admin"));
});

afterAll(async () => {
  proxy.close();
  await Promise.all([worker.stop(), server.close()]);
  await project.close();
});

const outcome = ({ status, stdout, stderr }) => ({ status, stdout, stderr });

const READING = [
  "runs people --limit 2",
  "+snapshots people --changed --json",
  "+rows people --at 2 --where id>25 --side destination",
  "history people 99",
  "+blame people 1",
  "changes people --json",
  "+compare people 1 3 --limit 3",
  "export people",
  "review people --kind update",
  "decisions people --changes --limit 2",
  "check",
  "+check people --json",
  "+copies people",
  "+verify people",
  "!approve people",
  ...[
    "runs people --json",
    "snapshots people",
    "rows people",
    "rows people --count",
    "rows people --json --limit 3",
  ].map((line) => `+${line}`),
  "+history people 30 --json --since 2020-01-01",
  "+history people 2 --limit 1",
  "+history people 1234",
  "+blame people 99 --json --at 2999-01-01",
  "+changes --kind delete",
  "+changes people --delivered --limit 2",
  "+changes people --delivered --key 99 --json",
  "+compare people 3 1 --json",
  "+compare people 1 3 --csv --raw",
  "+export people 1 --json",
  "+review people --json",
  "+review people --withheld",
  "+decisions --verdict held --json",
  "+decisions --changes --json",
  "+verify --json",
  "+sync people --dry-run",
  ...["runs peple", "rows people --where pya=1", "rows people --where (", "export people 9", "copies people 99"].map(
    (line) => `+!${line}`,
  ),
  ...["changes --delivered --after x", "review people --rule py", "sync nothing --json", "revert 00000000"].map(
    (line) => `+!${line}`,
  ),
];

const OF_GROUPS = [
  "review shop",
  "+check shop --json",
  "+review shop --json",
  "+review shop --table line",
  "+compare shop 1 2",
  "+compare shop 1 2 --json",
  "+snapshots shop --json",
  "+history shop.customer 31 --related",
  "+sync shop --dry-run",
  "+erase shop.customer 31 --related --reason asked --dry-run",
  "+verify shop",
  "+!rows shop",
  "+!approve shop --table line",
];

test.for(chosen([...READING, ...(hasPostgres ? OF_GROUPS : [])]))("%s is the same both ways", async (line) => {
  const words = line.replace("!", "");
  const local = await rowtrail(project, words);
  expect(outcome(await remote(words).ended)).toEqual(outcome(local));
  expect(local.status !== 0, local.stderr).toBe(line.startsWith("!"));
  expect(local.stdout + local.stderr).not.toBe("");
});

test("commands that change things do the same to one pipeline here as to its twin through the server", async () => {
  const runs = {};
  const alike = (text) =>
    text
      .replace(/\b(there|here)(?=\b|_)/g, "NAME")
      .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, "ID")
      .replace(/\d{4}-\d\d-\d\d[T ][\d:.]+/g, "TIME");
  async function both(line, status) {
    if (chosen([line]).length === 0) return;
    const words = (name) => chosen([line])[0].replace("NAME", name).replace("RUN", runs[name]);
    const ended = await Promise.all([rowtrail(project, words("here")), remote(words("there")).ended]);
    const [local, served] = ended.map((each) => ({
      ...outcome(each),
      stdout: alike(each.stdout),
      stderr: alike(each.stderr),
    }));
    expect(served, line).toEqual(local);
    expect(local.status, local.stderr).toBe(status);
    if (line.includes("--json")) [runs.here, runs.there] = ended.map((each) => each.lines()[0].run ?? undefined);
    return local;
  }
  expect((await both("sync NAME", 0)).stdout).toContain("12345678901234567890.1");
  setRows("twin.json", 2);
  await both("+sync NAME --dry-run --json", 0);
  await both("sync NAME --json", 3);
  await both("+reject RUN --key 1 --comment no", 3);
  await both("approve RUN --comment yes", 0);
  await both("+approve RUN", 1);
  await both("+revert RUN --json", 3);
  await both("+reject RUN", 0);
  await both("+restore NAME 1 --key 2 --json", 3);
  await both("+approve RUN", 0);
  for (const line of [
    "+resume NAME",
    "+pause NAME",
    "+pin NAME 1",
    "+unpin NAME 1",
    "erase NAME 3 --reason asked",
    "+readmit NAME 3",
  ])
    await both(line, 0);
  await both("restore NAME 1", 3);
  const { pipeline } = await server
    .as(tokenOf("admin"))
    .data('{ pipeline(name: "there") { lastRun { triggeredBy } } }');
  expect(pipeline.lastRun.triggeredBy).toBe("admin");
  expect(server.log.filter(({ level }) => level >= 50)).toEqual([]);
});
