import { quote, RowtrailError } from "../base/index.js";
import { isGroup, type PipelineConfig } from "../config/index.js";
import {
  createDraft,
  type Decider,
  deliveredGroups,
  destinationOf,
  draftRevert,
  eachTable,
  layoutOfGroup,
  openRevertView,
  ownColumnsNow,
  type PlanGroup,
  type PlannedChange,
  type PlanState,
  plannedChanges,
  readDestination,
  type Table,
  withholdBreaking,
} from "../delivery/index.js";
import { cascadeHold, type SideEffect } from "../gate/index.js";
import { type Layout, openHistory, type Pipeline, readErasedKeys, readPipeline } from "../history/index.js";
import { type ChangeStats, sumChanges, totalChanges } from "../rows/index.js";
import { type Run, readRun, type StoredTable, tableRuns, type WorkOptions } from "../runs/index.js";
import type { Db, Store } from "../store/index.js";
import { firstPage } from "../store/index.js";
import { goBack, type TablePlan, type WayBack, withDraft } from "./going-back.js";

/** A table, its part in the run, and what that delivered. */
interface Reverting extends StoredTable {
  runId: string;
  groups: PlanGroup[];
}

async function viewOf(table: StoredTable, groups: readonly PlanGroup[] = []) {
  const { db, pipelineId, signal } = table.lease;
  const [history, known] = await Promise.all([openHistory(db, pipelineId), readDestination(db, pipelineId)]);
  // What was put back as it was found is undone in the destination's own columns too.
  const found = groups[0]?.snapshot === 0 ? groups[0].layout : null;
  return openRevertView(
    table,
    history,
    known,
    found && (await ownColumnsNow(table.config, history, known, found, signal)),
  );
}

async function planRevert(table: Reverting, reason: string) {
  const { lease, config, pipeline, runId, groups } = table;
  const view = await viewOf(table, groups);
  const { history, target } = view;
  const own = target.layout.firstSnapshot === 0 ? target.layout : null;
  const snapshot = own ? 0 : view.snapshot;
  const draft = await createDraft(lease, { snapshot, restore: true, layout: own });
  const erased = await readErasedKeys(lease.db, pipeline);
  const warnings = await draftRevert({ view, groups, draft, erased, reason, signal: lease.signal });
  const plan: TablePlan = {
    ...table,
    goal: { restoredSnapshot: snapshot, restoresAll: false, revertedRun: runId },
    history,
    target,
    draft,
    found: [],
    reasons: [reason, ...warnings],
    warnings,
    confirm: (db) => deliveredGroups(db, runId, destinationOf(config).identity),
  };
  return { ...plan, view };
}

/** The tables to which a run delivered something. */
async function revertingOf(db: Db, tables: readonly StoredTable[], run: Run): Promise<Reverting[]> {
  const ofTables = await tableRuns(db, run.id);
  const parts = ofTables.length > 0 ? ofTables : [run];
  const tableOf = ({ pipelineId }: Run) => tables.find(({ pipeline }) => pipeline.id === pipelineId);
  const lost = parts.find((part) => !tableOf(part) && part.stats && totalChanges(part.stats) > 0);
  if (lost) {
    const { name } = await readPipeline(db, lost.pipelineId);
    const advice = lost === run ? "" : " Revert the other tables' parts of the run, each by its own id.";
    throw new RowtrailError("UNKNOWN_TABLE", `The group no longer writes ${quote(name)}.${advice}`);
  }
  const all = await eachTable(
    parts.flatMap((part) => [tableOf(part) ?? []].flat().map((table) => ({ ...table, runId: part.id }))),
    async (table) => ({
      ...table,
      groups: await deliveredGroups(db, table.runId, destinationOf(table.config).identity),
    }),
  );
  const reverting = all.filter(({ groups }) => groups.length > 0);
  if (reverting.length > 0) return reverting;
  const advice = run.status === "HELD" ? "Reject what it holds instead." : "Choose one that did.";
  throw new RowtrailError(
    "NOTHING_TO_REVERT",
    `Run ${run.id} delivered no changes, or only those of rows that are erased. ${advice}`,
  );
}

function wayBack(config: PipelineConfig, runId: string) {
  return async (tables: StoredTable[], { lease }: Table): Promise<WayBack> => {
    const run = await readRun(lease.db, runId);
    const reason = `It reverts run ${run.id}, and a revert is always reviewed`;
    const plans = await eachTable(await revertingOf(lease.db, tables, run), (table) => planRevert(table, reason));
    if (isGroup(config)) {
      const all = await eachTable(
        tables,
        async (table) => plans.find(({ pipeline }) => pipeline === table.pipeline) ?? { view: await viewOf(table) },
      );
      await withholdBreaking(all, lease.signal);
    }
    return { goal: { restoredSnapshot: 0, restoresAll: false, revertedRun: run.id }, plans };
  };
}

/**
 * Plans to undo what a run delivered and to keep what came later, as a held run, and pauses the schedule. For a table's
 * part in a group's run, `config` is the group's.
 */
export function revert(
  store: Store,
  config: PipelineConfig,
  request: WorkOptions & Decider & { run: string },
): Promise<Run> {
  return goBack(store, config, request, wayBack(config, request.run));
}

export interface RevertedTable {
  pipeline: Pipeline;
  held: ChangeStats;
  withheld: ChangeStats;
  warnings: string[];
  examples: (PlannedChange & { layout: Layout })[];
}

async function previewOf(plan: TablePlan, cascades: SideEffect[], examples: number): Promise<RevertedTable> {
  const { pipeline, history, draft, warnings } = plan;
  const inState = (state: PlanState) => draft.groups.filter((group) => group.state === state && group.count > 0);
  const firstOf = async (groups: PlanGroup[]) =>
    groups.length === 0
      ? []
      : (await firstPage(plannedChanges(history, groups, { batchSize: examples + 1 }), examples)).items;
  const [held, withheld] = [inState("HELD"), inState("WITHHELD")];
  return {
    pipeline,
    held: sumChanges(held),
    withheld: sumChanges(withheld),
    warnings: [...warnings, ...cascades.map((each) => cascadeHold(each).reason)],
    examples: [...(await firstOf(held)), ...(await firstOf(withheld))].map((planned) => ({
      ...planned,
      layout: layoutOfGroup(history, planned.group),
    })),
  };
}

/** What `revert` would plan now. */
export function previewRevert(
  store: Store,
  config: PipelineConfig,
  request: WorkOptions & { run: string; examples: number },
): Promise<RevertedTable[]> {
  return withDraft(store, config, request, wayBack(config, request.run), ({ plans }, cascades) =>
    eachTable(plans, (plan) =>
      previewOf(plan, cascades[plans.indexOf(plan)] ?? [], Math.ceil(request.examples / plans.length)),
    ),
  );
}
