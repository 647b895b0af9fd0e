import { afterAll, beforeAll, describe, test } from "vitest";
import { TIMING } from "../../src/connectors/index.js";
import { hasLogical, READ_LOG } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { RUNS, runModel, SEED } from "./incremental-model.js";

describe.skipIf(!hasLogical)(`${READ_LOG}, under random writers and kills`, () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
    // The writers keep their transactions open until the sync has ended, so waiting for them is in vain.
    TIMING.secondMs = 300;
  });
  afterAll(() => project.close());

  // An even seed has partitions.
  test.each(Array.from({ length: Math.max(1, RUNS) }, (_, at) => SEED + 2 + at))(
    "each snapshot equals a full read of its moment, with seed %i",
    async (seed) => void (await runModel(project, { read: "log", method: "LOG", seed, rounds: RUNS > 0 ? 45 : 20 })),
    600_000,
  );
});
