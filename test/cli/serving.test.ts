import { expect, onTestFinished, test } from "vitest";
import { copyEmbeddedStore } from "../support/embedded.js";
import { emptyFolder, forThisTest, listen, people, peopleProject, query, rowtrail, start } from "./command.js";

async function trigger(url, pipeline) {
  const { triggerSync } = await query(url, `mutation { triggerSync(pipeline: "${pipeline}") { run { id } } }`);
  return async () => (await query(url, `{ run(id: "${triggerSync.run.id}") { status } }`)).run.status;
}

test("serve runs what is triggered, and a command typed meanwhile shares its embedded store", async () => {
  const folder = emptyFolder();
  await copyEmbeddedStore(folder.directory);
  await rowtrail(folder, "init");
  const server = start(folder, "serve --port 0");
  const [, url] = await server.sees(/^Listening on (http:\/\/127\.0\.0\.1:\d+)/);
  await expect.poll(await trigger(url, "customers"), { timeout: 60_000 }).toBe("SUCCEEDED");

  expect((await rowtrail(folder, "sync --json")).lines()).toMatchObject([{ status: "SUCCEEDED", snapshot: 2 }]);
  const { pipeline } = await query(url, '{ pipeline(name: "customers") { snapshot { number } } }');
  expect(pipeline.snapshot.number).toBe(2);
  expect((await server.stop()).status).toBe(0);
});

test("serve --no-worker leaves runs to a worker", async () => {
  const project = await forThisTest(peopleProject());
  project.setRows(people(2));
  const server = start(project, "serve --port 0 --no-worker --json");
  const statusOfRun = await trigger(JSON.parse((await server.sees(/^.*\n/))[0]).url, "people");

  const { server: taken, port } = await listen();
  onTestFinished(() => void taken.close());
  const refused = await rowtrail(project, `serve --port ${port}`);
  expect(refused).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringMatching(new RegExp(`${port}.*--port`)),
  });
  expect(await statusOfRun()).toBe("QUEUED");

  const worker = start(project, "worker");
  await expect.poll(statusOfRun, { timeout: 60_000 }).toBe("SUCCEEDED");
  expect(project.copy()).toEqual(people(2));
  expect(await worker.stop()).toMatchObject({ status: 0, stdout: "" });
  expect((await server.stop("SIGINT")).status).toBe(0);
});
