import { type Rehearsal, rehearseSync, type Watching } from "../app/index.js";
import { counted, visible } from "../base/index.js";
import { distinctReasons, isGroupHold, VANISHED } from "../delivery/index.js";
import { nameInGroup } from "../history/index.js";
import { type Change, sumStats, totalChanges } from "../rows/index.js";
import { changeLines, columnLines } from "./changes.js";
import { jsonArray, type ListOptions, listing, openObject, printList } from "./lists.js";
import { printDetails, tableLines } from "./many-tables.js";
import { jsonText, print, printJson, stream } from "./output.js";
import { changedTableRows, NO_GROUP_RUN, NO_RUN } from "./run-report.js";
import type { Service } from "./service.js";
import { describeStats } from "./summaries.js";
import { colours } from "./text.js";

type Table = Rehearsal["tables"][number];
type Head = ReturnType<typeof headOf>;

function headOf({ pipeline, facts, gate }: Table) {
  return {
    pipeline,
    ...NO_RUN,
    status: "DRY_RUN",
    ...facts,
    reasons: gate.verdict === "HELD" ? gate.reasons : [],
    gate,
  };
}

async function* jsonLine(table: Table): AsyncGenerator<string> {
  const { stats } = table.facts;
  yield `${openObject(headOf(table))},"diff":${openObject(table.documentHead)}`;
  for (const [name, list] of Object.entries(table.documentLists)) {
    yield `,"${name}":`;
    yield* jsonArray(list, (rows) => visible(rows.join(",")));
  }
  yield `,"stats":${jsonText({ updates: stats.updates, inserts: stats.inserts, deletes: stats.deletes })}}}\n`;
}

function verdictLines({ gate, held, withheld }: Pick<Head, "gate" | "held" | "withheld">): string[] {
  const earlier = withheld > 0 ? [`Rejected earlier, and still withheld: ${counted(withheld, "change")}.`] : [];
  if (gate.verdict === "APPROVED") return [colours.green("The gate would hold nothing."), ...earlier];
  const verdict = colours.yellow(`The gate would hold ${held > 0 ? counted(held, "change") : "the run"}:`);
  return [verdict, ...gate.reasons.map((reason) => `  ${visible(reason)}`), ...earlier];
}

function summed(group: string, { tables: results, vanished }: Rehearsal) {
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
  const gate: Head["gate"] = { verdict: holds ? "HELD" : "APPROVED", reasons };
  const counts = { rows: sum("rows"), stats: sumStats(tables), held: sum("held"), withheld: sum("withheld") };
  return { group, ...NO_GROUP_RUN, status: "DRY_RUN", ...counts, reasons, gate, tables };
}

async function printGroup(name: string, rehearsal: Rehearsal, options: ListOptions): Promise<void> {
  const { tables, gated } = rehearsal;
  const whole = summed(name, rehearsal);
  if (options.json) return printJson(whole);
  await print(
    `${visible(name)}: dry run; ${counted(tables.length, "table")}, ${counted(whole.rows, "row")}; ${describeStats(whole.stats)}`,
    ...tableLines(changedTableRows(whole.tables), options),
  );
  const details = tables.map(({ pipeline, facts, changes }) => ({
    name: pipeline,
    total: totalChanges(facts.stats),
    changes,
    lines: (change: Change) => changeLines(change, options),
  }));
  await printDetails(
    details.filter(({ total }) => total > 0),
    options,
  );
  if (gated || whole.gate.verdict === "HELD") await print("", ...verdictLines(whole));
}

async function printTable({ pipeline, facts, gate, changes }: Table, gated: boolean, options: ListOptions) {
  const { rows, stats } = facts;
  await print(`${visible(pipeline)}: dry run; ${counted(rows, "row")}; ${describeStats(stats)}`, ...columnLines(facts));
  await printList(changes, { ...options, total: totalChanges(stats) }, (change) => changeLines(change, options));
  if (gated || gate.verdict === "HELD") await print(...verdictLines({ ...facts, gate }));
}

/** Shows what a sync would do. */
export function showDryRun({ read }: Service, pipeline: string, work: Watching, options: ListOptions): Promise<void> {
  async function show(rehearsal: Rehearsal): Promise<void> {
    for (const table of rehearsal.tables) {
      if (options.json) await stream(jsonLine(table));
      else if (!rehearsal.isGroup) await printTable(table, rehearsal.gated, options);
    }
    if (rehearsal.isGroup) await printGroup(pipeline, rehearsal, options);
  }
  return read(rehearseSync, { ...listing(options), pipeline, document: options.json }, show, work);
}
