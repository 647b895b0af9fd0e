import { storedPipeline } from "../app/index.js";
import { visible } from "../base/index.js";
import {
  comparedChanges,
  comparedColumns,
  comparedStats,
  openHistory,
  compare as pair,
  requireSnapshot,
} from "../history/index.js";
import { changeToJson, totalChanges } from "../rows/index.js";
import { changeLines, columnChangeLine } from "./changes.js";
import { changeFilter, type FilterOptions } from "./filters.js";
import { batchSizeOf, jsonWithChanges, type ListOptions, printList } from "./lists.js";
import { print, stream } from "./output.js";
import { withProjectToRead } from "./project.js";
import { describeStats } from "./summaries.js";

type CompareOptions = ListOptions & FilterOptions;

export function compare(pipeline: string, from: number, to: number, options: CompareOptions): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const { sql } = project.store;
    const { id } = await storedPipeline(project, pipeline);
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
