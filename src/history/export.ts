import { csvLine, defuseFormulas } from "../connectors/index.js";
import { namesOf, type Row } from "../rows/index.js";
import type { Db } from "../store/index.js";
import { layoutAt, openHistory } from "./history.js";
import { rowsInOrder } from "./snapshot-rows.js";
import type { Snapshot } from "./snapshots.js";

/** A snapshot as CSV, a piece at a time. Unless `raw`, text that a spreadsheet would run as a formula is defused. */
export async function* exportCsv(db: Db, snapshot: Snapshot, { raw }: { raw: boolean }): AsyncGenerator<string> {
  const history = await openHistory(db, snapshot.pipelineId);
  const { columns } = layoutAt(history, snapshot.number);
  const safe = raw ? (row: Row) => row : defuseFormulas(columns);
  yield csvLine(safe(namesOf(columns)));
  for await (const rows of rowsInOrder(history, snapshot)) yield rows.map(({ cells }) => csvLine(safe(cells))).join("");
}
