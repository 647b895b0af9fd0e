import { deleteDueErasures } from "../delivery/index.js";
import { withDueErasures } from "../history/index.js";
import type { Db } from "../store/index.js";
import { eachPart, type RunTable } from "./members.js";

/** A row can go only after those that refer to it, so the tables that refuse are tried again while others get through. */
export async function deleteErasedRows(db: Db, tables: readonly RunTable[]): Promise<void> {
  const due = await withDueErasures(
    db,
    tables.map(({ pipeline }) => pipeline.id),
  );
  for (let left = tables.filter(({ pipeline }) => due.includes(pipeline.id)); left.length > 0; ) {
    const failures: { table: RunTable; error: unknown }[] = [];
    for (const table of left) {
      await eachPart([table], ({ lease, config }, run) => deleteDueErasures(lease, config, run)).catch((error) =>
        failures.push({ table, error }),
      );
    }
    if (failures.length === left.length) throw failures[0]?.error;
    left = failures.map(({ table }) => table);
  }
}
