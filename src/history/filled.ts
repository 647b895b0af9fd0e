import type { ApprovedColumn } from "../gate/index.js";
import { hasValue } from "../rows/index.js";
import { json, type Lease } from "../store/index.js";
import { type History, layoutAt } from "./history.js";
import { lockPipeline, type Pipeline } from "./pipelines.js";
import { rowsInOrder } from "./snapshot-rows.js";
import { readSnapshot } from "./snapshots.js";

/**
 * How many rows of the newest snapshot have a value, by slot. Format 1 counted blank text as a value, so its pipelines
 * are counted again here, once: a migration would hold the whole store up for as long as that takes.
 */
export async function filledSlots(lease: Lease, history: History, pipeline: Pipeline): Promise<number[]> {
  if (pipeline.filled) return pipeline.filled;
  const { columns } = layoutAt(history, history.newest.number);
  const counts = columns.map(({ name, slot }) => ({ name, slot, filled: 0, blank: 0 }));
  for await (const rows of rowsInOrder(history, await readSnapshot(history.db, pipeline.id, history.newest.number))) {
    for (const { cells } of rows) {
      for (const [at, count] of counts.entries())
        if (cells[at] !== null) count[hasValue(cells[at]) ? "filled" : "blank"]++;
    }
  }
  const filled: number[] = [];
  for (const count of counts) filled[count.slot] = count.filled;
  const blanks = new Map(counts.map(({ name, blank }) => [name, blank]));
  const lessBlanks = (known: ApprovedColumn[] | null) =>
    known?.map((column) => ({ ...column, filled: Math.max(0, column.filled - (blanks.get(column.name) ?? 0)) })) ??
    null;
  await lease.write(async (tx) => {
    const { approvedColumns, plannedColumns } = await lockPipeline(tx, pipeline.id);
    await tx`
      update rowtrail.pipelines set filled = ${json(tx, filled)}, approved_columns = ${json(tx, lessBlanks(approvedColumns))},
        planned_columns = ${json(tx, lessBlanks(plannedColumns))}
      where id = ${pipeline.id}`;
  });
  return filled;
}
