import { storedPipeline } from "../app/index.js";
import { visible } from "../base/index.js";
import {
  type ComparedChange,
  type Comparison,
  comparedChanges,
  comparedColumns,
  comparedStats,
  compareWithNothing,
  nameInGroup,
  openHistory,
  type Pipeline,
  compare as pair,
  requireSnapshot,
} from "../history/index.js";
import { changeToJson, sumStats, totalChanges } from "../rows/index.js";
import { requireTableSnapshots } from "../runs/index.js";
import type { Db } from "../store/index.js";
import { changeLines, columnChangeLine } from "./changes.js";
import { changeFilter, type FilterOptions } from "./filters.js";
import { batchSizeOf, jsonWithChanges, type ListOptions, printList } from "./lists.js";
import { printDetails, tableLines } from "./many-tables.js";
import { print, printJson, stream } from "./output.js";
import { withProjectToRead } from "./project.js";
import { describeStats } from "./summaries.js";

type CompareOptions = ListOptions & FilterOptions;

async function compareGroup(db: Db, group: Pipeline, from: number, to: number, options: CompareOptions): Promise<void> {
  const [before, after] = [
    await requireTableSnapshots(db, group.id, from),
    await requireTableSnapshots(db, group.id, to),
  ];
  const tables = [];
  for (const { pipeline, snapshot } of after) {
    const earlier = before.find((each) => each.pipeline.id === pipeline.id)?.snapshot;
    const [history, either] = [await openHistory(db, pipeline.id), earlier ?? snapshot];
    if (!either) continue;
    const comparison =
      earlier && snapshot ? pair(history, earlier, snapshot) : compareWithNothing(history, either, !snapshot);
    const numbers = { pipeline: pipeline.name, from: earlier?.number ?? 0, to: snapshot?.number ?? 0 };
    const head = { ...numbers, stats: await comparedStats(comparison), columnChanges: comparedColumns(comparison) };
    tables.push({ head, comparison });
  }
  const filter = changeFilter(
    tables.map(({ comparison }) => comparison.history),
    options,
  );
  const changesOf = (comparison: Comparison, list: ListOptions) =>
    comparedChanges(comparison, { ...filter, batchSize: batchSizeOf(list) });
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
  await print(
    `${visible(group.name)}, snapshot ${from} → ${to}: ${describeStats(stats)}`,
    ...tableLines(rows, options),
  );
  const details = changed.map(({ head, comparison }) => ({
    name: head.pipeline,
    total: (options.kind ?? options.column) ? undefined : totalChanges(head.stats),
    changes: (list: ListOptions) => changesOf(comparison, list),
    lines: ({ change }: ComparedChange) => changeLines(change, options),
  }));
  if ((await printDetails(details, options)) === 0 && totalChanges(stats) > 0) await print("None of them matches.");
}

export function compare(pipeline: string, from: number, to: number, options: CompareOptions): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const { sql } = project.store;
    const stored = await storedPipeline(project, pipeline);
    if (stored.isGroup) return compareGroup(sql, stored, from, to, options);
    const { id } = stored;
    const [first, second] = [await requireSnapshot(sql, id, from), await requireSnapshot(sql, id, to)];
    const history = await openHistory(sql, id);
    const comparison = pair(history, first, second);
    const filter = { ...changeFilter(history, options), batchSize: batchSizeOf(options) };
    const [stats, columnChanges] = [await comparedStats(comparison), comparedColumns(comparison)];
    const changes = comparedChanges(comparison, filter);
    if (options.json) {
      const head = { pipeline, from, to, stats, columnChanges };
      return stream(jsonWithChanges(head, changes, options, ({ change }) => changeToJson(change)));
    }
    await print(
      `${visible(pipeline)}, snapshot ${from} → ${to}: ${describeStats(stats)}`,
      ...columnChanges.map(columnChangeLine),
    );
    const total = (options.kind ?? options.column) ? undefined : totalChanges(stats);
    const shown = await printList(changes, { ...options, total }, ({ change }) => changeLines(change, options));
    if (shown === 0 && totalChanges(stats) > 0) await print("None of them matches.");
  });
}
