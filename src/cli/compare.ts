import { storedPipeline } from "../app/index.js";
import {
  compareStates,
  comparisonCsv,
  groupStateAt,
  type Side,
  type StateComparison,
  stateAt,
  stateChanges,
  stateStats,
  type TableState,
} from "../audit/index.js";
import { visible } from "../base/index.js";
import {
  type ComparedChange,
  type ComparisonFilter,
  comparedColumns,
  type GivenMoment,
  type History,
  nameInGroup,
  openHistory,
  type Pipeline,
  sideMatcher,
} from "../history/index.js";
import { changeToJson, sumStats, totalChanges } from "../rows/index.js";
import type { Db } from "../store/index.js";
import { changeLines, columnChangeLine } from "./changes.js";
import { badUsage } from "./exit.js";
import { printCsv } from "./export.js";
import { changeFilter, type FilterOptions, rowFilter } from "./filters.js";
import { batchSizeOf, jsonWithChanges, type ListOptions, printList } from "./lists.js";
import { printDetails, tableLines } from "./many-tables.js";
import { print, printJson, stream } from "./output.js";
import { withProjectToRead } from "./project.js";
import { describeStats } from "./summaries.js";

type CompareOptions = ListOptions &
  FilterOptions & { side?: Side; csv?: boolean; raw?: boolean; whereBefore?: string; whereAfter?: string };

function filterOf(histories: History | History[], options: CompareOptions): ComparisonFilter {
  const sides = { whereBefore: rowFilter(options.whereBefore), whereAfter: rowFilter(options.whereAfter) };
  if (!Array.isArray(histories)) sideMatcher(histories, sides);
  else if (sides.whereBefore || sides.whereAfter)
    throw badUsage("A filter on rows belongs to one table. Compare that, as GROUP.TABLE.");
  return { ...changeFilter(histories, options), ...sides };
}

const isFiltered = ({ kind, column, whereBefore, whereAfter }: CompareOptions) =>
  (kind ?? column ?? whereBefore ?? whereAfter) !== undefined;

function title(name: string, from: number, to: number, { side }: CompareOptions): string {
  return `${visible(name)}, ${side === "DESTINATION" ? "the destination at " : ""}snapshot ${from} → ${to}`;
}

async function headOf(
  pipeline: string,
  comparison: StateComparison,
  from: TableState | undefined,
  to: TableState | undefined,
) {
  const numbers = { pipeline, from: from?.snapshot.number ?? 0, to: to?.snapshot.number ?? 0 };
  return { ...numbers, stats: await stateStats(comparison), columnChanges: comparedColumns(comparison) };
}

async function compareGroup(
  db: Db,
  group: Pipeline,
  moments: [GivenMoment, GivenMoment],
  options: CompareOptions,
): Promise<void> {
  const { side = "SOURCE", raw = false } = options;
  const [before, after] = [
    await groupStateAt(db, group.id, moments[0], side),
    await groupStateAt(db, group.id, moments[1], side),
  ];
  const [from, to] = [before.number, after.number];
  const compared = [];
  for (const { pipeline, state } of after.tables) {
    const earlier = before.tables.find((each) => each.pipeline.id === pipeline.id)?.state;
    if (!earlier && !state) continue;
    const comparison = compareStates(await openHistory(db, pipeline.id), earlier, state);
    compared.push({ name: pipeline.name, comparison, earlier, state });
  }
  const filter = filterOf(
    compared.map(({ comparison }) => comparison.history),
    options,
  );
  if (options.csv) return printCsv(comparisonCsv(compared, { ...filter, raw }));
  const tables = [];
  for (const { name, comparison, earlier, state } of compared)
    tables.push({ head: await headOf(name, comparison, earlier, state), comparison });
  const changesOf = (comparison: StateComparison, list: ListOptions) =>
    stateChanges(comparison, { ...filter, batchSize: batchSizeOf(list) });
  const heads = tables.map(({ head }) => head);
  const stats = sumStats(heads);
  if (options.json) {
    for (const { head, comparison } of tables)
      await stream(
        jsonWithChanges(head, changesOf(comparison, options), options, ({ change }) => changeToJson(change)),
      );
    return printJson({ group: group.name, from, to, stats, tables: heads });
  }
  const changed = tables.filter(({ head }) => totalChanges(head.stats) + head.columnChanges.length > 0);
  const rows = changed.map(({ head }) => {
    const columns =
      head.from === 0 || head.to === 0
        ? [`not in snapshot ${head.from === 0 ? from : to}`]
        : head.columnChanges.map(columnChangeLine);
    return [visible(nameInGroup({ name: head.pipeline })), [describeStats(head.stats), ...columns].join("; ")];
  });
  await print(`${title(group.name, from, to, options)}: ${describeStats(stats)}`, ...tableLines(rows, options));
  const details = changed.map(({ head, comparison }) => ({
    name: head.pipeline,
    total: isFiltered(options) ? undefined : totalChanges(head.stats),
    changes: (list: ListOptions) => changesOf(comparison, list),
    lines: ({ change }: ComparedChange) => changeLines(change, options),
  }));
  if ((await printDetails(details, options)) === 0 && totalChanges(stats) > 0) await print("None of them matches.");
}

export function compare(pipeline: string, from: GivenMoment, to: GivenMoment, options: CompareOptions): Promise<void> {
  if (options.csv && (options.json || options.limit !== undefined))
    throw badUsage("--csv prints all changes, so leave out --json and --limit.");
  return withProjectToRead(options, async (project) => {
    const { sql } = project.store;
    const { side = "SOURCE", raw = false } = options;
    const stored = await storedPipeline(project, pipeline);
    if (stored.isGroup) return compareGroup(sql, stored, [from, to], options);
    const [first, second] = [await stateAt(sql, stored.id, from, side), await stateAt(sql, stored.id, to, side)];
    const history = await openHistory(sql, stored.id);
    const comparison = compareStates(history, first, second);
    const filter = filterOf(history, options);
    if (options.csv) return printCsv(comparisonCsv([{ name: pipeline, comparison }], { ...filter, raw }));
    const head = await headOf(pipeline, comparison, first, second);
    const { stats, columnChanges } = head;
    const changes = stateChanges(comparison, { ...filter, batchSize: batchSizeOf(options) });
    if (options.json) {
      return stream(jsonWithChanges(head, changes, options, ({ change }) => changeToJson(change)));
    }
    await print(
      `${title(pipeline, head.from, head.to, options)}: ${describeStats(stats)}`,
      ...columnChanges.map(columnChangeLine),
    );
    const total = isFiltered(options) ? undefined : totalChanges(stats);
    const shown = await printList(changes, { ...options, total }, ({ change }) => changeLines(change, options));
    if (shown === 0 && totalChanges(stats) > 0) await print("None of them matches.");
  });
}
