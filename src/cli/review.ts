import { encodeSelection, storedPipeline } from "../app/index.js";
import { counted, visible } from "../base/index.js";
import {
  type Baseline,
  decisionsOfRuns,
  type PlanGroup,
  type PlannedChange,
  plannedChanges,
  readBaseline,
  type Selection,
  selectGroups,
  shownCascades,
  shownGroups,
} from "../delivery/index.js";
import { cascadeHold, RISKS } from "../gate/index.js";
import { type History, openHistory } from "../history/index.js";
import { changeToJson, sumChanges, totalChanges } from "../rows/index.js";
import { type Holds, type Run, readHolds, readRun } from "../runs/index.js";
import type { Db } from "../store/index.js";
import { changeLines } from "./changes.js";
import { type SelectionOptions, selection, selectionWords } from "./filters.js";
import { batchSizeOf, jsonWithChanges, type ListOptions, printList } from "./lists.js";
import { nextCommand } from "./next-command.js";
import { print, stream } from "./output.js";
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

function headLines(
  name: string,
  run: Run,
  groups: PlanGroup[],
  holds: Holds,
  said: string[],
  { withheld }: ReviewOptions,
): string[] {
  const what = groups.length > 0 ? describeStats(sumChanges(groups)) : "a change of columns";
  const since = !withheld && holds.heldSince ? `, since ${time(holds.heldSince)}` : "";
  const counts = summaryOf(groups).map(({ risk, kind, rule, count }) => [
    `  ${RISK_COLOURS[risk](`${risk.toLowerCase()} risk`)}`,
    describeStats(sumChanges([{ kind, count }])),
    rule === null ? "" : `rule ${visible(rule)}`,
  ]);
  return [
    `${visible(name)}: run ${run.id} ${withheld ? "withholds" : "holds"} ${what}${since}`,
    ...said.map((reason) => `  ${colours.bold(visible(reason))}`),
    ...table(counts),
    ...(groups.length > 0 ? [""] : []),
  ];
}

function plannedLines({ change, group: { risk, reasons } }: PlannedChange, said: string[], { full }: ReviewOptions) {
  const own = reasons.filter((reason) => !said.includes(reason)).map((reason) => colours.dim(visible(reason)));
  return changeLines(change, { full, remark: [RISK_COLOURS[risk](`${risk.toLowerCase()} risk`), ...own].join("  ") });
}

function nextLines(run: Run, selected: boolean, options: ReviewOptions): string[] {
  const command = (verb: string) => nextCommand(options, verb, run.id, ...selectionWords(options));
  const what = selected ? "all that match" : "all";
  const rows = [[`To deliver ${what}:`, command("approve")]];
  if (!options.withheld) rows.push([`To withhold ${what}:`, command("reject")]);
  const hint = "Add --comment TEXT to say why. Pick some with --key, --kind, --risk, --rule or --column.";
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
  return [`Rejected earlier, and still withheld: ${counted(withheld, "change")}. See them with: ${command}`];
}

export function review(name: string, options: ReviewOptions): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const { sql } = project.store;
    const pipeline = await storedPipeline(project, name);
    const holds = await readHolds(sql, pipeline);
    const withholder = holds.withheld > 0 && holds.gatedRun ? await readRun(sql, holds.gatedRun) : undefined;
    const [run, state] = options.withheld ? [withholder, "WITHHELD"] : [holds.heldRun, "HELD"];
    const groups = (run ? await shownGroups(sql, run) : []).filter((group) => group.state === state && group.count > 0);
    const history = await openHistory(sql, pipeline.id);
    const ofRun = run && !options.withheld ? await reasonsOfRun(sql, run) : [];
    const given = run && selection(history, groups, options);
    const only = given && encodeSelection(history, run, given);
    const changes = riskiestFirst(history, groups, { ...only, batchSize: batchSizeOf(options) });
    if (options.json) {
      const { held, withheld, heldSince } = holds;
      const reasons = [...new Set([...ofRun, ...groups.flatMap((group) => group.reasons)])];
      const head = {
        pipeline: name,
        run: run?.id ?? null,
        held,
        withheld,
        heldSince,
        reasons,
        summary: summaryOf(groups),
      };
      return stream(jsonWithChanges(head, changes, options, toJson));
    }
    if (!run)
      return print(`${visible(name)}: nothing is ${state.toLowerCase()}.`, ...withheldLines(name, holds, options));
    const said = commonReasons(groups, ofRun);
    await print(...headLines(name, run, groups, holds, said, options));
    const total = only?.keys || only?.column ? undefined : totalChanges(sumChanges(selectGroups(groups, only ?? {})));
    const shown = await printList(changes, { ...options, total }, (change) => plannedLines(change, said, options));
    await print(...(only && shown === 0 ? ["None of them matches."] : nextLines(run, only !== undefined, options)));
    await print(
      ...(options.withheld ? [] : retypedLines(await readBaseline(sql, pipeline.id), run)),
      ...withheldLines(name, holds, options),
    );
  });
}
