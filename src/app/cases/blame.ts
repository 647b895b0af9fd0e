import * as z from "zod";
import { quote, RowtrailError } from "../../base/index.js";
import { deliveriesOfCells } from "../../delivery/index.js";
import { blameRow, keyColumnsIn, keysAt, openHistory, rowsByKey, snapshotAt } from "../../history/index.js";
import { plainCell } from "../../rows/index.js";
import { firstPage } from "../../store/index.js";
import { encodeKey } from "../keys.js";
import { storedTable } from "../names.js";
import { moment, text } from "./inputs.js";
import { withApprovals, withOutcomes } from "./told.js";
import { defineCase } from "./use-case.js";

const input = z.object({ pipeline: text, key: text, at: moment.optional() });

/** For each cell of a row, the change that gave it its value, and the delivery that brought that. */
export const askBlame = defineCase({ name: "blame", needs: "READ_ROWS", kind: "read", input }, async (call, given) => {
  const { db } = call;
  const { id } = await storedTable(call, given.pipeline);
  const { number } = await snapshotAt(db, id, given.at);
  const history = await openHistory(db, id);
  const keys = await keysAt(history, [encodeKey(history, { text: given.key }, number)], number);
  const [row] = (await firstPage(rowsByKey(history, number, [...keys.values()]), 1)).items;
  if (!row) {
    const advice = 'See when it was there with "history", and give such a moment with --at.';
    throw new RowtrailError(
      "ROW_NOT_FOUND",
      `Snapshot ${number} has no row with the key ${quote(given.key)}. ${advice}`,
    );
  }
  const { key, version, layout } = row;
  const blamed = await blameRow(history, version, layout.columns);
  const causes = [...new Set(blamed.flatMap(({ event }) => event ?? []))].map((event) => ({ ...event, history }));
  const events = new Map([...(await withOutcomes(causes))].map(([{ id }, told]) => [id, told]));
  const arrived = await deliveriesOfCells(history, version ?? 0, blamed);
  const deliveries = await withApprovals(db, [...new Set(arrived.flatMap((each) => each ?? []))]);
  const cells = blamed.map(({ column, event }, at) => ({
    column,
    cell: plainCell(column, row.cells[at]),
    event: event ? events.get(event.id) : undefined,
    delivery: arrived[at] ? deliveries.get(arrived[at]) : undefined,
  }));
  return { snapshot: number, key, keyColumns: keyColumnsIn(layout, key), cells };
});
