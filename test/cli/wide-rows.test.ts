import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { createPipeline, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { SOAK } from "../support/soak.js";

const REPORT_PEAK = 'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))';

test.skipIf(!hasPostgres || !SOAK)(
  "a thousand rows of a megabyte each sync in far less memory than they take, and an edit lists only its field",
  async () => {
    const project = await createProject();
    try {
      const p = await createPipeline(project, { from: "table" });
      const run = (text) => project.database.sql.unsafe(text.replace("SOURCE", `${p.name}_in`));
      async function sync() {
        const args = ["--import", REPORT_PEAK, join(process.env.ROWTRAIL_BUILD, "cli/main.js"), "sync", "--json"];
        // A process's peak starts from its parent's size, so a small one stands between.
        const shell = ["-c", '"$@"; exit', "sh", process.execPath];
        const { stdout, stderr } = await promisify(execFile)("sh", [...shell, ...args], {
          cwd: project.directory,
          env: project.env,
        });
        expect(Number(stderr.trim().split("\n").at(-1)) / 1024).toBeLessThan(700);
        return JSON.parse(stdout).stats;
      }
      const rows = (flag) => `create or replace view SOURCE as
        select n as id, ${flag} as flag, repeat(md5(n::text), 32768) as body from generate_series(1, 1000) n`;
      await run(rows("'a'"));
      expect(await sync()).toEqual(stats(1_000, 0, 0));
      await run(rows("case n when 500 then 'b' else 'a' end"));
      expect(await sync()).toEqual(stats(0, 1, 0));
      expect((await p.changes(2))[0].fields).toEqual([{ column: "flag", before: "a", after: "b" }]);
    } finally {
      await project.close();
    }
  },
  240_000,
);
