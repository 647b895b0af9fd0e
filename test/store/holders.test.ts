// A host name and `process.kill(pid, 0)` give the wrong answer in each of the cases on Linux.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { newHolder } from "../../src/store/holders.js";
import { isLeaseFree } from "../../src/store/index.js";
import { createPipeline } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

let project;
let pipelineId;
beforeAll(async () => {
  project = await createProject();
  const pipeline = await createPipeline(project);
  await pipeline.sync([{ id: 1 }]);
  pipelineId = await pipeline.id();
});
afterAll(() => project.close());

async function isFreeWith(holder, seconds = 600) {
  await project.store.sql`
    update rowtrail.leases set holder = ${holder}, expires_at = now() + make_interval(secs => ${seconds})
    where pipeline_id = ${pipelineId}`;
  return isLeaseFree(project.store, pipelineId);
}

const withPid = (pid) => newHolder().replace(` ${process.pid} `, ` ${pid} `);
/** No system gives out so high an id. */
const DEAD = withPid(2 ** 31 - 1);

test("a lease is free at once when its holder here is dead, and elsewhere when it has expired", async () => {
  expect(await isFreeWith(newHolder())).toBe(false);
  expect(await isFreeWith(DEAD)).toBe(true);
  expect(await isFreeWith("another machine")).toBe(false);
  expect(await isFreeWith("another machine", -1)).toBe(true);
});

describe.runIf(process.platform === "linux")("on Linux", () => {
  test.each([
    ["machine", () => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()],
    ["container", () => readlinkSync("/proc/self/ns/pid")],
  ])("a holder in another %s with our host name isn't taken for dead", async (_, ours) => {
    expect(await isFreeWith(DEAD.replace(ours(), "another"))).toBe(false);
  });

  test("a holder is dead when its id has gone to another process, as in a restarted container", async () => {
    expect(await isFreeWith(withPid(process.ppid))).toBe(true);
  });

  test("a holder is dead although its parent never collects it, as in a container without an init", async () => {
    const holders = JSON.stringify(join(process.env.ROWTRAIL_BUILD, "store/holders.js"));
    const script = `import(${holders}).then(({ newHolder }) => console.log(newHolder()))`;
    const parent = spawn("sh", ["-c", '"$0" -e "$1" & exec sleep 600', process.execPath, script]);
    onTestFinished(() => void parent.kill());
    const holder = String((await once(parent.stdout, "data"))[0]).trim();
    await expect.poll(() => isFreeWith(holder), { timeout: 10_000 }).toBe(true);
  });
});
