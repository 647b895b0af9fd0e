import { expect, onTestFinished, test, vi } from "vitest";
import { rebuildStore } from "../../src/audit/index.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { expectIntact } from "./support.js";

test.skipIf(!hasPostgres)("a rebuild waits for a run that is recording its delivery, and both succeed", async () => {
  const project = await createProject();
  onTestFinished(project.close);
  const { sql } = project.store;
  const p = await createPipeline(project, { to: "json" });
  await p.sync(numbered(1));
  await sql.unsafe(`
    create function public.stall() returns trigger language plpgsql as $$ begin
      perform pg_advisory_xact_lock_shared(1) from rowtrail.deliveries where delivered_at is null; return null; end $$;
    create trigger stall after update on rowtrail.witnesses for each row execute function public.stall()`);
  const waiting = (count) =>
    vi.waitUntil(
      async () =>
        (await sql`select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`)
          .length === count,
      { timeout: 60_000 },
    );
  const { both } = await sql.begin(async (tx) => {
    await tx`select pg_advisory_xact_lock(1), set_config('idle_in_transaction_session_timeout', '0', true)`;
    const syncing = p.sync(numbered(2));
    await waiting(1);
    const rebuilding = rebuildStore(project.store);
    await waiting(2);
    return { both: Promise.all([syncing, rebuilding]) };
  });
  expect(await both).toMatchObject([{ status: "SUCCEEDED", stats: stats(1, 0, 0) }, { pipelines: 1 }]);
  expect(await p.destination()).toEqual(numbered(2));
  await expectIntact(project);
});
