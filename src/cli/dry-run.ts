import { counted, visible } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import { totalChanges } from "../rows/index.js";
import { type DryRun, dryRun, type WorkOptions } from "../runs/index.js";
import type { Store } from "../store/index.js";
import { changeLines } from "./changes.js";
import { jsonArray, type ListOptions, openObject, printList } from "./lists.js";
import { jsonText, print, stream } from "./output.js";
import { NO_RUN } from "./run-report.js";
import { describeStats } from "./summaries.js";
import { colours } from "./text.js";

async function* until<T>(signal: AbortSignal | undefined, items: AsyncIterable<T>): AsyncGenerator<T> {
  for await (const item of items) {
    signal?.throwIfAborted();
    yield item;
  }
}

async function* jsonLine(pipeline: string, result: DryRun): AsyncGenerator<string> {
  const { rows, stats, held, withheld, gate } = result;
  const reasons = gate.verdict === "HELD" ? gate.reasons : [];
  const head = { pipeline, ...NO_RUN, status: "DRY_RUN", rows, stats, held, withheld, reasons, gate };
  yield `${openObject(head)},"diff":${openObject(result.documentHead)}`;
  for (const list of ["updates", "inserts", "deletes"] as const) {
    yield `,"${list}":`;
    yield* jsonArray<unknown>(result.documentList(list), (row) => row);
  }
  yield `,"stats":${jsonText({ updates: stats.updates, inserts: stats.inserts, deletes: stats.deletes })}}}\n`;
}

function verdictLines({ gate, held, withheld }: DryRun): string[] {
  const earlier = withheld > 0 ? [`Rejected earlier, and still withheld: ${counted(withheld, "change")}.`] : [];
  if (gate.verdict === "APPROVED") return [colours.green("The gate would hold nothing."), ...earlier];
  const verdict = colours.yellow(`The gate would hold ${held > 0 ? counted(held, "change") : "the run"}:`);
  return [verdict, ...gate.reasons.map((reason) => `  ${visible(reason)}`), ...earlier];
}

/** Shows what a sync would do. */
export function showDryRun(
  store: Store,
  config: PipelineConfig,
  work: WorkOptions & { reconcile: boolean },
  options: ListOptions,
): Promise<void> {
  return dryRun(store, config, work, async (result) => {
    if (options.json) return stream(until(work.signal, jsonLine(config.name, result)));
    await print(`${visible(config.name)}: dry run; ${counted(result.rows, "row")}; ${describeStats(result.stats)}`);
    const listOptions = { ...options, total: totalChanges(result.stats) };
    await printList(until(work.signal, result.changes()), listOptions, ({ change }) => changeLines(change, options));
    if (config.gated || result.gate.verdict === "HELD") await print(...verdictLines(result));
  });
}
