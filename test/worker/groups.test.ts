import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { startWorker, triggerSync } from "../../src/worker/index.js";
import { eventually } from "../api/helpers.js";
import { forThisTest, listen } from "../cli/command.js";
import { createGroup } from "../support/group.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { recordingLogger } from "../support/server.js";
import { HOLDING_CUSTOMERS, SMALL_SHOP } from "../support/small-shop.js";

test.runIf(hasPostgres)("a group's run is logged and announced once, for all its tables", async () => {
  const calls = [];
  const hook = createServer(async (request, response) => calls.push(await json(request)) && response.end());
  const { port } = await listen(hook);
  onTestFinished(() => hook.close());
  const project = await forThisTest(createProject());
  const notify = { webhook: `http://127.0.0.1:${port}/hook` };
  const g = await forThisTest(createGroup(project, SMALL_SHOP, { ...HOLDING_CUSTOMERS, name: "shop", notify }));
  const { lines, logger } = recordingLogger();
  const worker = await startWorker({ store: project.store, config: g.all, logger });
  onTestFinished(worker.stop);
  const { id } = await triggerSync(project.store, g.config, { triggeredBy: "test", reconcile: false });
  await eventually(() =>
    expect(lines.map(({ msg }) => msg).sort()).toEqual(["Run held", "Run started", "Webhook called", "Worker started"]),
  );
  expect(lines.find(({ msg }) => msg === "Run held")).toMatchObject({
    pipeline: "shop",
    run: id,
    tables: 3,
    rows: 90,
    held: 90,
  });
  expect(calls).toMatchObject([
    { event: "held", group: "shop", run: id, held: 90, url: "http://127.0.0.1:4000/pipelines?search=shop.&show=held" },
  ]);

  await g.configure({ gate: { approvals: 2 } });
  await g.approve({ run: id });
  await eventually(() => expect(calls).toHaveLength(2));
  expect(calls[1]).toMatchObject({ group: "shop", held: 90, approvals: { by: "reviewer", given: 1, needed: 2 } });
});
