import { afterAll, beforeAll, describe, test } from "vitest";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { RUNS, runModel, SEED } from "./incremental-model.js";

describe.skipIf(!hasPostgres)("under random writers and kills", () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
  });
  afterAll(() => project.close());

  // An even seed has partitions.
  test.each(Array.from({ length: Math.max(2, RUNS) }, (_, at) => SEED + at))(
    "each snapshot equals a full read of its moment, with seed %i",
    async (seed) => void (await runModel(project, { seed, rounds: RUNS > 0 ? 45 : 20 })),
  );
});
