import { csvLine, defuseFormulas } from "../connectors/csv/write.js";
import { layoutAt, openHistory } from "../log/history.js";
import { rowsInOrder } from "../log/snapshot-rows.js";
import type { Snapshot } from "../log/snapshots.js";
import type { Db } from "../log/store.js";
import { namesOf, type Row } from "../rows/columns.js";

/** A snapshot as CSV, a piece at a time. Unless `raw`, text that a spreadsheet would run as a formula is defused. */
export async function* exportCsv(db: Db, snapshot: Snapshot, { raw }: { raw: boolean }): AsyncGenerator<string> {
  const history = await openHistory(db, snapshot.pipelineId);
  const { columns } = layoutAt(history, snapshot.number);
  const safe = raw ? (row: Row) => row : defuseFormulas(columns);
  yield csvLine(safe(namesOf(columns)));
  for await (const rows of rowsInOrder(history, snapshot)) yield rows.map(({ cells }) => csvLine(safe(cells))).join("");
}
