import { expect, onTestFinished, test, vi } from "vitest";
import { workOptions } from "../../src/cli/work.js";
import { TIMING } from "../../src/connectors/index.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { forThisTest } from "./command.js";

TIMING.secondMs = 80;

test.skipIf(!hasPostgres)("a run that waits for a lock in the store says so on the command line", async () => {
  const project = await forThisTest(createProject());
  const p = await createPipeline(project);
  const written = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => written.mockRestore());
  const { onProgress } = workOptions(p.name, {});
  const { syncing } = await project.store.sql.begin(async (tx) => {
    await tx`lock table rowtrail.chunks in share mode`;
    const syncing = p.sync(numbered(2), { onProgress });
    const line = new RegExp(
      `${p.name}: waiting for a lock on rowtrail.chunks, held by session \\d+ \\(rowtrail\\), in the store`,
    );
    await expect.poll(() => written.mock.calls.join(), { timeout: 14_000 }).toMatch(line);
    return { syncing };
  });
  expect((await syncing).status).toBe("SUCCEEDED");
});
