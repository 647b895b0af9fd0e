import { type AnswerOf, askComparison, askComparisonCsv, type FilterOptions, type SideOptions } from "../app/index.js";
import type { Side } from "../audit/index.js";
import { visible } from "../base/index.js";
import { type GivenMoment, nameInGroup } from "../history/index.js";
import { type Change, changeToJson, sumStats, totalChanges } from "../rows/index.js";
import { changeLines, columnChangeLine } from "./changes.js";
import { badUsage } from "./exit.js";
import { printCsv } from "./export.js";
import { jsonWithChanges, type ListOptions, listing, printList } from "./lists.js";
import { printDetails, tableLines } from "./many-tables.js";
import { print, printJson, stream } from "./output.js";
import { withAnswer } from "./service.js";
import { describeStats } from "./summaries.js";

type CompareOptions = ListOptions & FilterOptions & SideOptions & { side?: Side; csv?: boolean; raw?: boolean };
type Comparison = AnswerOf<typeof askComparison>;
type Compared = Comparison["tables"][number];

function totalOf({ stats }: Compared["head"], { kind, column, whereBefore, whereAfter }: CompareOptions) {
  return (kind ?? column ?? whereBefore ?? whereAfter) === undefined ? totalChanges(stats) : undefined;
}

function title(name: string, { from, to }: { from: number; to: number }, { side }: CompareOptions): string {
  return `${visible(name)}, ${side === "DESTINATION" ? "the destination at " : ""}snapshot ${from} → ${to}`;
}

async function printGroup(group: NonNullable<Comparison["group"]>, tables: Compared[], options: CompareOptions) {
  const heads = tables.map(({ head }) => head);
  const stats = sumStats(heads);
  if (options.json) return printJson({ ...group, stats, tables: heads });
  const changed = tables.filter(({ head }) => totalChanges(head.stats) + head.columnChanges.length > 0);
  const rows = changed.map(({ head }) => {
    const columns =
      head.from === 0 || head.to === 0
        ? [`not in snapshot ${head.from === 0 ? group.from : group.to}`]
        : head.columnChanges.map(columnChangeLine);
    return [visible(nameInGroup({ name: head.pipeline })), [describeStats(head.stats), ...columns].join("; ")];
  });
  await print(`${title(group.group, group, options)}: ${describeStats(stats)}`, ...tableLines(rows, options));
  const details = changed.map(({ head, changes }) => ({
    name: head.pipeline,
    total: totalOf(head, options),
    changes,
    lines: (change: Change) => changeLines(change, options),
  }));
  if ((await printDetails(details, options)) === 0 && totalChanges(stats) > 0) await print("None of them matches.");
}

async function printTable({ head, changes }: Compared, options: CompareOptions): Promise<void> {
  const { pipeline, stats, columnChanges } = head;
  await print(`${title(pipeline, head, options)}: ${describeStats(stats)}`, ...columnChanges.map(columnChangeLine));
  const total = totalOf(head, options);
  const shown = await printList(changes, { ...options, total }, (change) => changeLines(change, options));
  if (shown === 0 && totalChanges(stats) > 0) await print("None of them matches.");
}

export function compare(pipeline: string, from: GivenMoment, to: GivenMoment, options: CompareOptions): Promise<void> {
  if (options.csv && (options.json || options.limit !== undefined))
    throw badUsage("--csv prints all changes, so leave out --json and --limit.");
  const input = { ...listing(options), pipeline, from, to };
  if (options.csv) return withAnswer(options, askComparisonCsv, input, printCsv);
  return withAnswer(options, askComparison, input, async ({ group, tables }) => {
    for (const table of tables) {
      if (options.json) await stream(jsonWithChanges(table.head, table.changes, options, changeToJson));
      else if (!group) await printTable(table, options);
    }
    if (group) await printGroup(group, tables, options);
  });
}
