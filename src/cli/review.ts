import { encodeSelection, requireTable, storedPipeline, tableOfGroup } from "../app/index.js";
import { counted, visible } from "../base/index.js";
import {
  type Baseline,
  countBackfill,
  decisionsOfRuns,
  isGroupHold,
  type PlanGroup,
  type PlannedChange,
  plannedChanges,
  readBaseline,
  type Selection,
  selectGroups,
  shownCascades,
  shownExemption,
  shownGroups,
} from "../delivery/index.js";
import { cascadeHold, RISKS } from "../gate/index.js";
import { type History, membersOf, nameInGroup, openHistory, type Pipeline } from "../history/index.js";
import { changeToJson, sumChanges, totalChanges } from "../rows/index.js";
import { groupHold, type Holds, type Run, readHolds, readRun } from "../runs/index.js";
import type { Db } from "../store/index.js";
import { changeLines, columnLines } from "./changes.js";
import { type SelectionOptions, selection, selectionWords } from "./filters.js";
import { batchSizeOf, jsonWithChanges, type ListOptions, printList } from "./lists.js";
import { printDetails, tableLines } from "./many-tables.js";
import { nextCommand } from "./next-command.js";
import { print, printJson, stream } from "./output.js";
import { withProjectToRead } from "./project.js";
import { describeStats } from "./summaries.js";
import { table } from "./table.js";
import { colours, time } from "./text.js";

type ReviewOptions = ListOptions & SelectionOptions;

const RISK_COLOURS = { HIGH: colours.red, MEDIUM: colours.yellow, LOW: colours.dim };
const HIGHEST_FIRST = RISKS.toReversed();

/** Counts by risk, kind and rule, the riskiest first. */
function summaryOf(groups: readonly PlanGroup[]) {
  const lines = new Map<string, Pick<PlanGroup, "risk" | "kind" | "rule" | "count">>();
  for (const { risk, kind, rule, count } of groups.toSorted((a, b) => RISKS.indexOf(b.risk) - RISKS.indexOf(a.risk))) {
    const alike = JSON.stringify([risk, kind, rule]);
    lines.set(alike, { risk, kind, rule, count: count + (lines.get(alike)?.count ?? 0) });
  }
  return [...lines.values()];
}

/** The reasons that concern columns and other tables. They are the newest run's, whenever its changes were first held. */
async function reasonsOfRun(db: Db, run: Run): Promise<string[]> {
  const cascades = shownCascades(await decisionsOfRuns(db, [run.id])).map(cascadeHold);
  return [...run.columnHolds, ...cascades].map(({ reason }) => reason);
}

/** Those, and the reasons that all the changes share. */
function commonReasons(groups: readonly PlanGroup[], ofRun: readonly string[]): string[] {
  const shared = groups[0]?.reasons.filter((reason) => groups.every(({ reasons }) => reasons.includes(reason))) ?? [];
  return [...new Set([...ofRun, ...shared])];
}

async function* riskiestFirst(history: History, groups: PlanGroup[], filter: Selection & { batchSize: number }) {
  for (const risk of HIGHEST_FIRST) yield* plannedChanges(history, selectGroups(groups, { risks: [risk] }), filter);
}

function toJson({ change, group: { state, risk, rule, reasons } }: PlannedChange) {
  return { ...changeToJson(change), state, risk, rule, reasons };
}

function describeHeld(run: Run, groups: PlanGroup[]): string {
  if (groups.length > 0) return describeStats(sumChanges(groups));
  return run.columnHolds.some((hold) => hold.table) ? "a table that is gone" : "a change of columns";
}

function headLines(
  name: string,
  run: Run,
  groups: PlanGroup[],
  holds: Holds,
  said: string[],
  { withheld }: ReviewOptions,
): string[] {
  const what = describeHeld(run, groups);
  const since = !withheld && holds.heldSince ? `, since ${time(holds.heldSince)}` : "";
  const counts = summaryOf(groups).map(({ risk, kind, rule, count }) => [
    `  ${RISK_COLOURS[risk](`${risk.toLowerCase()} risk`)}`,
    describeStats(sumChanges([{ kind, count }])),
    rule === null ? "" : `rule ${visible(rule)}`,
  ]);
  return [
    `${visible(name)}: run ${run.id} ${withheld ? "withholds" : "holds"} ${what}${since}`,
    ...said.map((reason) => `  ${colours.bold(visible(reason))}`),
    ...columnLines({ ...run, backfilled: countBackfill(groups) }).map((line) => `  ${line}`),
    ...table(counts),
    ...(groups.length > 0 ? [""] : []),
  ];
}

function plannedLines({ change, group: { risk, reasons } }: PlannedChange, said: string[], { full }: ReviewOptions) {
  const own = reasons.filter((reason) => !said.includes(reason)).map((reason) => colours.dim(visible(reason)));
  return changeLines(change, { full, remark: [RISK_COLOURS[risk](`${risk.toLowerCase()} risk`), ...own].join("  ") });
}

function nextLines(run: Run, selected: boolean, options: ReviewOptions, picks = ""): string[] {
  const command = (verb: string) => nextCommand(options, verb, run.id, ...selectionWords(options));
  const what = selected ? "all that match" : "all";
  const rows = [[`To deliver ${what}:`, command("approve")]];
  if (!options.withheld) rows.push([`To withhold ${what}:`, command("reject")]);
  const hint = `Add --comment TEXT to say why. Pick some with ${picks}--key, --kind, --risk, --rule or --column.`;
  return ["", ...table(rows), colours.dim(hint)];
}

/** An inferred type stays from one run to the next, so correcting the source doesn't bring the earlier one back. */
function retypedLines({ approvedColumns, plannedColumns }: Baseline, run: Run): string[] {
  const declarations = run.columnHolds.flatMap(({ column }) => {
    const [was, now] = [approvedColumns, plannedColumns].map((all) => all?.find(({ name }) => name === column));
    return was && now?.inferred && now.type !== was.type ? [`${JSON.stringify(column)}: ${was.type}`] : [];
  });
  if (declarations.length === 0) return [];
  const setting = visible(`columns: {${declarations.join(", ")}}`);
  return [`To keep the earlier type instead, correct the source, give the pipeline ${setting} and sync again.`];
}

function withheldLines(name: string, { withheld }: Holds, options: ReviewOptions): string[] {
  if (withheld === 0 || options.withheld) return [];
  const command = nextCommand(options, "review", name, "--withheld");
  return [`Still withheld:   ${counted(withheld, "change")}. See them with: ${command}`];
}

/** The run that has a pipeline's or a group's held changes, or its withheld ones. */
async function runToReview(db: Db, holds: Holds, { withheld }: ReviewOptions): Promise<Run | undefined> {
  if (!withheld) return holds.heldRun;
  return holds.withheld > 0 && holds.gatedRun ? readRun(db, holds.gatedRun) : undefined;
}

/** What one table has to review. */
async function readReview(db: Db, pipeline: Pipeline, options: ReviewOptions) {
  const holds = await readHolds(db, pipeline);
  const run = await runToReview(db, holds, options);
  const state = options.withheld ? "WITHHELD" : "HELD";
  const groups = (run ? await shownGroups(db, run) : []).filter((group) => group.state === state && group.count > 0);
  const history = await openHistory(db, pipeline.id);
  const ofRun = run && !options.withheld ? await reasonsOfRun(db, run) : [];
  return { pipeline, holds, run, groups, history, ofRun };
}

type Review = Awaited<ReturnType<typeof readReview>>;

function headOf({ pipeline, holds: { held, withheld, heldSince }, run, groups, ofRun }: Review) {
  const reasons = [...new Set([...ofRun, ...groups.flatMap((group) => group.reasons)])];
  return {
    pipeline: pipeline.name,
    run: run?.id ?? null,
    held,
    withheld,
    heldSince,
    reasons,
    summary: summaryOf(groups),
    columnChanges: run?.columnChanges ?? [],
    backfilled: countBackfill(groups),
  };
}

function changesOf({ history, groups }: Review, only: Selection | undefined, options: ListOptions) {
  return riskiestFirst(history, groups, { ...only, batchSize: batchSizeOf(options) });
}

function totalOf({ groups }: Review, only: Selection = {}): number | undefined {
  return only.keys || only.column ? undefined : totalChanges(sumChanges(selectGroups(groups, only)));
}

function printNothing(name: string, holds: Holds, options: ReviewOptions): Promise<void> {
  const state = options.withheld ? "withheld" : "held";
  return print(`${visible(name)}: nothing is ${state}.`, ...withheldLines(name, holds, options));
}

async function reviewTable(db: Db, name: string, pipeline: Pipeline, options: ReviewOptions): Promise<void> {
  const found = await readReview(db, pipeline, options);
  const { holds, run, groups, history, ofRun } = found;
  const given = run && selection(history, groups, options);
  const only = given && encodeSelection(history, run, given);
  const changes = changesOf(found, only, options);
  if (options.json) return stream(jsonWithChanges({ ...headOf(found), pipeline: name }, changes, options, toJson));
  if (!run) return printNothing(name, holds, options);
  const advice = options.withheld ? [] : shownExemption(await decisionsOfRuns(db, [run.id]));
  const said = [...commonReasons(groups, ofRun), ...advice];
  await print(...headLines(name, run, groups, holds, said, options));
  const list = { ...options, total: totalOf(found, only) };
  const shown = await printList(changes, list, (change) => plannedLines(change, said, options));
  await print(...(only && shown === 0 ? ["None of them matches."] : nextLines(run, only !== undefined, options)));
  await print(
    ...(pipeline.group === null ? [] : [`See the whole group with: ${nextCommand(options, "review", pipeline.group)}`]),
    ...(options.withheld ? [] : retypedLines(await readBaseline(db, pipeline.id), run)),
    ...withheldLines(name, holds, options),
  );
}

/** A table that is held only because another one is. */
const isBystander = (found: Review) => headOf(found).reasons.every(isGroupHold);

async function reviewGroup(db: Db, group: Pipeline, options: ReviewOptions): Promise<void> {
  const holds = await readHolds(db, group);
  const run = await runToReview(db, holds, options);
  const all = await Promise.all((await membersOf(db, group.id)).map((member) => readReview(db, member, options)));
  // While a restore waits, what an earlier sync holds can't be decided.
  const tables = all
    .filter((each) => run && each.run && (each.run.restoredSnapshot === null) === (run.restoredSnapshot === null))
    .sort((a, b) => Number(isBystander(a)) - Number(isBystander(b)));
  const groups = tables.flatMap((each) => each.groups);
  const given =
    run &&
    selection(
      all.map(({ history }) => history),
      groups,
      options,
    );
  const only = given && { ...given, keys: undefined };
  const reasons = options.withheld
    ? []
    : (
        await groupHold(
          db,
          group,
          tables.flatMap((each) => each.run ?? []),
        )
      ).reasons;
  if (options.json) {
    for (const each of tables)
      await stream(jsonWithChanges(headOf(each), changesOf(each, only, options), options, toJson));
    const { held, withheld, heldSince } = holds;
    return printJson({
      group: group.name,
      run: run?.id ?? null,
      held,
      withheld,
      heldSince,
      reasons,
      summary: summaryOf(groups),
      tables: tables.map(headOf),
    });
  }
  if (!run) return printNothing(group.name, holds, options);
  const what = groups.length > 0 ? `${describeStats(sumChanges(groups))} in ` : "";
  const since = !options.withheld && holds.heldSince ? `, since ${time(holds.heldSince)}` : "";
  const rows = tables.map((each) => [visible(nameInGroup(each.pipeline)), describeHeld(each.run ?? run, each.groups)]);
  await print(
    `${visible(group.name)}: run ${run.id} ${options.withheld ? "withholds" : "holds"} ${what}${counted(tables.length, "table")}${since}`,
    ...reasons.map((reason) => `  ${colours.bold(visible(reason))}`),
    ...tableLines(rows, options),
  );
  const details = tables.map((each) => ({
    name: each.pipeline.name,
    total: totalOf(each, only),
    changes: (list: ListOptions) => changesOf(each, only, list),
    lines: (change: PlannedChange) => plannedLines(change, commonReasons(each.groups, each.ofRun), options),
  }));
  const shown = await printDetails(details, options);
  await print(
    ...(only && shown === 0 ? ["None of them matches."] : nextLines(run, only !== undefined, options, "--table, ")),
    ...withheldLines(group.name, holds, options),
  );
}

export function review(name: string, options: ReviewOptions): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const named = await storedPipeline(project, name);
    if (options.table !== undefined) {
      const picked = await tableOfGroup(project, named, options.table);
      return reviewTable(project.db, picked.name, picked, options);
    }
    if (options.key) await requireTable(project, named, "a key belongs to one table, so add --table NAME");
    return named.isGroup ? reviewGroup(project.db, named, options) : reviewTable(project.db, name, named, options);
  });
}
