import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { createPipeline } from "../support/pipeline.js";
import { eventually, rowsOf, servedProject, subscribed } from "./helpers.js";

const CLIENT = fileURLToPath(new URL("../../examples/client.js", import.meta.url));
const tokens = [{ name: "reporting", role: "reader", token: "reader-token" }];
const shared = servedProject();

function startClient(args, token = "reader-token") {
  const child = spawn(process.execPath, [CLIENT, ...args], { env: { ...process.env, ROWTRAIL_TOKEN: token } });
  onTestFinished(() => child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  return {
    lines: () => output.stdout.split("\n").slice(0, -1).map(JSON.parse),
    ended: once(child, "close").then(([status]) => ({ status, stderr: output.stderr })),
  };
}

test("the example client prints a row's history, and then each decision once while the server restarts", async () => {
  const rules = [{ name: "credit", action: "hold", kinds: ["UPDATE"], columns: ["credit"] }];
  const pipeline = await createPipeline(shared.project, { key: "id", to: "json", gate: { rules } });
  const setCredit = (credit) => pipeline.sync(rowsOf(1, () => ({ credit })));
  await setCredit(1);
  await pipeline.approve(await setCredit(2), { comment: "before the client" });
  let server = await shared.serve([pipeline], { tokens });
  const restartAround = async (work) => {
    await server.stop();
    await work();
    server = await shared.serve([pipeline], { tokens, port: Number(new URL(server.url).port) });
    await subscribed(server, 1);
  };

  const client = startClient([server.url, pipeline.name, "1"]);
  await subscribed(server, 1);
  await restartAround(async () => pipeline.approve(await setCredit(3), { comment: "before any had arrived" }));
  const held = await setCredit(4);
  await eventually(() => expect(client.lines()).toHaveLength(5));
  await restartAround(() => pipeline.reject(held, { comment: "while away again" }));
  await pipeline.approve(await setCredit(5), { comment: "live" });
  await eventually(() => expect(client.lines().at(-1).comment).toBe("live"));

  const [added, updated, ...decisions] = client.lines();
  expect(added.change.kind).toBe("ADD");
  expect(updated).toMatchObject({
    change: { kind: "UPDATE", fields: [{ column: "credit", before: 1, after: 2 }] },
    outcome: { state: "DELIVERED", decision: { decidedBy: "reviewer", comment: "before the client" } },
  });
  expect(decisions.map(({ verdict, comment }) => [verdict, comment])).toEqual([
    ["HELD", null],
    ["APPROVED", "before any had arrived"],
    ["HELD", null],
    ["REJECTED", "while away again"],
    ["HELD", null],
    ["APPROVED", "live"],
  ]);
});

test("the example client says why it can't start, and ends when its token is withdrawn", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  await pipeline.sync(rowsOf(1));
  const server = await shared.serve([pipeline], { tokens });
  expect(await startClient([server.url, "nothing", "1"]).ended).toEqual({
    status: 1,
    stderr: 'There is no pipeline "nothing".\n',
  });

  const client = startClient([server.url, pipeline.name, "1"]);
  await subscribed(server, 1);
  await server.stop();
  const port = Number(new URL(server.url).port);
  await shared.serve([pipeline], { tokens: [{ ...tokens[0], token: "another-token" }], port });
  expect(await client.ended).toEqual({ status: 1, stderr: expect.stringContaining("refuses the token") });
});
