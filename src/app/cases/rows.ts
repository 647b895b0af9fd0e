// A table at any moment.

import * as z from "zod";
import { countStateRows, stateAt, stateCsv, stateRows } from "../../audit/index.js";
import { filterOn, layoutAt, openHistory } from "../../history/index.js";
import { untaggedRow } from "../../rows/index.js";
import { requirePermission } from "../access.js";
import { storedTable } from "../names.js";
import { rowFilter } from "./filters.js";
import { flag, limit, moment, side, text } from "./inputs.js";
import { batchSizeOf, listOf } from "./lists.js";
import { askingOn, type Call, defineCase } from "./use-case.js";

const table = z.object({ pipeline: text, at: moment.optional(), side, where: text.optional() });

async function openTable(call: Call, input: z.output<typeof table>) {
  const where = rowFilter(input.where);
  const { id } = await storedTable(call, input.pipeline);
  const state = await stateAt(call.db, id, input.at, input.side ?? "SOURCE");
  const history = await openHistory(call.db, id);
  const layout = layoutAt(history, state.snapshot.number);
  if (where) filterOn(history, where, layout);
  const { snapshot, destination } = state;
  const when = { snapshot: snapshot.number, sealedAt: snapshot.createdAt, deliveredAt: destination?.at };
  return { where, state, history, layout, when };
}

export const askRows = defineCase(
  { name: "rows", needs: "READ_ROWS", kind: "read", input: table.extend({ limit }) },
  async (call, input) => {
    const { where, state, history, layout, when } = await openTable(call, input);
    const rows = stateRows(history, state, { where, batchSize: input.limit && batchSizeOf(input.limit) });
    return {
      when,
      columns: layout.columns,
      rows: listOf(rows, input.limit, ({ cells }) => untaggedRow(layout.columns, cells)),
    };
  },
);

export const askRowCount = defineCase(
  { name: "row-count", needs: "NOTHING", kind: "read", input: table },
  async (call, input) => {
    // A filter or a label would let a monitor guess at text.
    if (input.where !== undefined || (typeof input.at === "object" && "label" in input.at))
      requirePermission(askingOn(call, await storedTable(call, input.pipeline)).viewer, "READ_ROWS");
    const { where, state, history, when } = await openTable(call, input);
    return { when, rowCount: await countStateRows(history, state, { where }) };
  },
);

export const askCsv = defineCase(
  { name: "csv", needs: "READ_ROWS", kind: "read", input: table.extend({ raw: flag }) },
  async (call, input) => {
    const { where, state, history } = await openTable(call, input);
    return stateCsv(history, state, { raw: input.raw ?? false, where });
  },
);
