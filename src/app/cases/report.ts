// What a run came to, as far as the viewer may know.
import { listPipelines, type Pipeline, readPipeline } from "../../history/index.js";
import { isPaused, type Run, reportOn, reportOnGroup, warningsOf, wholeRun } from "../../runs/index.js";
import { type Asker, sees, seesGroupOf } from "../access.js";
import { shownError, shownReasons } from "../notes.js";

export type TableReport = Awaited<ReturnType<typeof reportOn>>;
export type RunReport = TableReport | Awaited<ReturnType<typeof reportOnGroup>>;

/** For a viewer of one table, whose group's other tables are none of their business. */
async function reportOnPart(asker: Asker, table: Pipeline, run: Run): Promise<TableReport> {
  const report = await reportOn(asker.store.sql, run);
  return {
    ...report,
    error: report.error && shownError(asker, report.error),
    reasons: shownReasons(asker, table, report.reasons),
    warnings: await warningsOf(asker.store.sql, run.id, (text) => shownError(asker, text)),
  };
}

/**
 * A table's run is reported as its group's. With `failed: false`, an error that the run had earlier is left out, and
 * so is what a delivery warned of before the position `after`.
 */
export async function reportFor(asker: Asker, given: Run, { failed = true, after = 0 } = {}): Promise<RunReport> {
  const { viewer, store } = asker;
  const db = store.sql;
  const asShown = (run: Run) => (failed ? run : { ...run, error: null });
  const own = await readPipeline(db, given.pipelineId);
  if (given.parentId !== null && !seesGroupOf(viewer, own)) return reportOnPart(asker, own, asShown(given));
  const run = asShown(await wholeRun(db, given));
  if (given.parentId === null && !own.isGroup) return reportOn(db, run);
  const report = await reportOnGroup(db, run, after);
  if (!viewer.pipelines) return report;
  // A table may have left the group since.
  const seen = new Set((await listPipelines(db)).filter((each) => sees(viewer, each)).map(({ name }) => name));
  return { ...report, tables: report.tables.filter(({ pipeline }) => seen.has(pipeline)) };
}

/** The name to resume, if a pipeline's schedule is paused. A restore pauses it, and deciding that resumes nothing. */
export async function pausedName({ store }: Asker, pipeline: Pipeline): Promise<string | undefined> {
  return (await isPaused(store.sql, pipeline.groupId ?? pipeline.id)) ? (pipeline.group ?? pipeline.name) : undefined;
}
