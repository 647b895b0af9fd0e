import { counted, visible } from "../base/index.js";
import { isGroup, type PipelineConfig } from "../config/index.js";
import { distinctReasons, isGroupHold, VANISHED } from "../delivery/index.js";
import { nameInGroup } from "../history/index.js";
import { type Change, sumStats, totalChanges } from "../rows/index.js";
import { type DryRun, dryRun, dryRunTables, type WorkOptions } from "../runs/index.js";
import type { Store } from "../store/index.js";
import { changeLines, columnLines } from "./changes.js";
import { jsonArray, type ListOptions, openObject, printList } from "./lists.js";
import { printDetails, tableLines } from "./many-tables.js";
import { jsonText, print, printJson, stream } from "./output.js";
import { changedTableRows, NO_GROUP_RUN, NO_RUN } from "./run-report.js";
import { describeStats } from "./summaries.js";
import { colours } from "./text.js";

async function* until<T>(signal: AbortSignal | undefined, items: AsyncIterable<T>): AsyncGenerator<T> {
  for await (const item of items) {
    signal?.throwIfAborted();
    yield item;
  }
}

function headOf({ config, rows, stats, columnChanges, backfilled, held, withheld, gate }: DryRun) {
  const reasons = gate.verdict === "HELD" ? gate.reasons : [];
  return {
    pipeline: config.name,
    ...NO_RUN,
    status: "DRY_RUN",
    rows,
    stats,
    columnChanges,
    backfilled,
    held,
    withheld,
    reasons,
    gate,
  };
}

async function* jsonLine(result: DryRun): AsyncGenerator<string> {
  const { stats } = result;
  yield `${openObject(headOf(result))},"diff":${openObject(result.documentHead)}`;
  for (const list of ["updates", "inserts", "deletes"] as const) {
    yield `,"${list}":`;
    yield* jsonArray<unknown>(result.documentList(list), (row) => row);
  }
  yield `,"stats":${jsonText({ updates: stats.updates, inserts: stats.inserts, deletes: stats.deletes })}}}\n`;
}

function verdictLines({ gate, held, withheld }: Pick<DryRun, "gate" | "held" | "withheld">): string[] {
  const earlier = withheld > 0 ? [`Rejected earlier, and still withheld: ${counted(withheld, "change")}.`] : [];
  if (gate.verdict === "APPROVED") return [colours.green("The gate would hold nothing."), ...earlier];
  const verdict = colours.yellow(`The gate would hold ${held > 0 ? counted(held, "change") : "the run"}:`);
  return [verdict, ...gate.reasons.map((reason) => `  ${visible(reason)}`), ...earlier];
}

function summed(group: string, results: DryRun[], vanished: string[]) {
  const tables = results.map(headOf);
  const sum = (name: "rows" | "held" | "withheld") => tables.reduce((total, each) => total + each[name], 0);
  const reasons = distinctReasons(
    [...vanished.map((pipeline) => ({ pipeline, reasons: [VANISHED] })), ...tables].flatMap((each) =>
      each.reasons
        .filter((reason) => !isGroupHold(reason))
        .map((reason) => `${nameInGroup({ name: each.pipeline })}: ${reason}`),
    ),
  );
  const holds = vanished.length > 0 || tables.some(({ gate }) => gate.verdict === "HELD");
  const gate: DryRun["gate"] = { verdict: holds ? "HELD" : "APPROVED", reasons };
  const counts = { rows: sum("rows"), stats: sumStats(tables), held: sum("held"), withheld: sum("withheld") };
  return { group, ...NO_GROUP_RUN, status: "DRY_RUN", ...counts, reasons, gate, tables };
}

function showGroup(store: Store, config: PipelineConfig, work: WorkOptions, options: ListOptions): Promise<void> {
  return dryRunTables(store, config, work, async (results, vanished) => {
    const whole = summed(config.name, results, vanished);
    if (options.json) {
      for (const result of results) await stream(until(work.signal, jsonLine(result)));
      return printJson(whole);
    }
    await print(
      `${visible(config.name)}: dry run; ${counted(results.length, "table")}, ${counted(whole.rows, "row")}; ${describeStats(whole.stats)}`,
      ...tableLines(changedTableRows(whole.tables), options),
    );
    const details = results
      .filter(({ stats }) => totalChanges(stats) > 0)
      .map((result) => ({
        name: result.config.name,
        total: totalChanges(result.stats),
        changes: () => until(work.signal, result.changes()),
        lines: ({ change }: { change: Change }) => changeLines(change, options),
      }));
    await printDetails(details, options);
    if (config.gated || whole.gate.verdict === "HELD") await print("", ...verdictLines(whole));
  });
}

/** Shows what a sync would do. */
export function showDryRun(
  store: Store,
  config: PipelineConfig,
  work: WorkOptions & { reconcile: boolean },
  options: ListOptions,
): Promise<void> {
  if (isGroup(config)) return showGroup(store, config, work, options);
  return dryRun(store, config, work, async (result) => {
    if (options.json) return stream(until(work.signal, jsonLine(result)));
    await print(
      `${visible(config.name)}: dry run; ${counted(result.rows, "row")}; ${describeStats(result.stats)}`,
      ...columnLines(result),
    );
    const listOptions = { ...options, total: totalChanges(result.stats) };
    await printList(until(work.signal, result.changes()), listOptions, ({ change }) => changeLines(change, options));
    if (config.gated || result.gate.verdict === "HELD") await print(...verdictLines(result));
  });
}
