import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { program, readJson, root } from "../../scripts/project.js";
import { createPipeline } from "../support/pipeline.js";
import { eventually, rowsOf, servedProject, subscribed } from "./helpers.js";

const shared = servedProject();
const tokens = [{ name: "feed", role: "reader", token: "reader-token" }];
// Inside the checkout, whose packages it then finds.
const cwd = join(process.env.ROWTRAIL_BUILD, "typed-client");
const node = (...args) => promisify(execFile)(process.execPath, args, { cwd });

const MISUSE = `import type { FeedSubscription } from "./operations.generated.js";
export function misuse({ deliveredChanges: { change } }: FeedSubscription) {
  // @ts-expect-error
  change.before;
  // @ts-expect-error
  change.kind === "INSERT";
}`;

test("the typed client asks for the packages that it is tested with", () => {
  const [ours, its] = [readJson("package.json"), readJson("examples/typed-client/package.json")];
  expect({ ...ours.dependencies, ...ours.devDependencies }).toMatchObject({
    ...its.dependencies,
    ...its.devDependencies,
  });
  expect({ ...ours.dependencies, ...ours.overrides }).toMatchObject(its.overrides);
});

test("the typed client generates, compiles, and saves each change once while it is killed and the server restarts", async () => {
  cpSync(join(root, "examples/typed-client"), cwd, {
    recursive: true,
    filter: (path) => !path.endsWith("node_modules"),
  });
  writeFileSync(join(cwd, "misuse.ts"), MISUSE);
  await node("generate.js", join(root, "schema.graphql"));
  await node(program("typescript", "tsc")).catch(({ stdout }) => expect.fail(stdout));

  const pipeline = await createPipeline(shared.project, { key: "id", to: "json" });
  await pipeline.sync(rowsOf(500));
  let server = await shared.serve([pipeline], { tokens });
  const file = join(shared.project.directory, "changes.jsonl");
  const saved = () => readFileSync(file, "utf8").split("\n").slice(0, -1).map(JSON.parse);
  function follow() {
    const env = { ...process.env, ROWTRAIL_TOKEN: "reader-token" };
    const child = spawn(process.execPath, ["dist/follow.js", server.url, pipeline.name, file], { cwd, env });
    onTestFinished(() => child.kill("SIGKILL"));
    return child;
  }

  const first = follow();
  await once(first.stdout, "data");
  first.kill("SIGKILL");
  await once(first, "exit");
  appendFileSync(file, '{"cursor": "half a li');
  await pipeline.sync(rowsOf(510));
  const second = follow();
  second.stdout.resume();
  await eventually(() => expect(saved()).toHaveLength(510));
  await server.stop();
  await pipeline.sync(rowsOf(520));
  server = await shared.serve([pipeline], { tokens, port: Number(new URL(server.url).port) });
  await subscribed(server, 1);
  await pipeline.sync(rowsOf(519));
  await eventually(() => expect(saved().at(-1).change.kind).toBe("DELETE"));
  const changes = saved().map(({ change }) => `${change.kind} ${change.key.id}`);
  expect(changes.toSorted()).toEqual([...rowsOf(520).map(({ id }) => `ADD ${id}`), "DELETE 520"].sort());
});
