import { encodeKey, requirePermission } from "../../app/index.js";
import { hasReadOrder, reachOf, rowsInKeyOrder, stateRow, type TableState } from "../../audit/index.js";
import { RowtrailError } from "../../base/index.js";
import { keyColumnsIn, type RowSearch, rowsAt, rowsInOrder, type Snapshot } from "../../history/index.js";
import { type Json, keyToJson, rowToJson } from "../../rows/index.js";
import type { Context } from "../context.js";
import { READS_ROWS } from "../cost.js";
import { cursorKey, cursorNumber, writeCursor } from "../cursors.js";
import { MAX_CHUNK_PAGE_SIZE } from "../limits.js";
import { builder, type Objects } from "./builder.js";
import { type Connection, connectionOf, pageArgs, pageSize, rowPage } from "./connections.js";
import { hashOf, under } from "./layouts.js";

type Row = Objects["Row"];

export const RowConnection = connectionOf("Row");

export function historyOf({ viewer, load }: Context, state: TableState) {
  requirePermission(viewer, "READ_ROWS");
  return load.history(state.snapshot.pipelineId, reachOf(state));
}

interface Paging {
  size: number;
  after: string | null | undefined;
}

export const inOrderList = ({ pipelineId, number }: Pick<Snapshot, "pipelineId" | "number">) =>
  `rows ${pipelineId} ${number}`;

async function inOrder(
  context: Context,
  snapshot: Snapshot,
  { size, after }: Paging,
  { firstRow, rowCount } = { firstRow: 1, rowCount: snapshot.rowCount },
): Promise<Connection<Row & { position: number }>> {
  const history = await historyOf(context, { snapshot });
  const list = inOrderList(snapshot);
  const afterRow = Math.max(cursorNumber(list, after) ?? 0, firstRow - 1);
  const rows = rowsInOrder(history, snapshot, { afterRow, throughRow: firstRow + rowCount - 1, batchSize: size + 1 });
  const page = await rowPage(context, rows, size, (row) => row);
  return { ...page, cursorOf: ({ position }) => writeCursor(list, position) };
}

async function byKey(context: Context, state: TableState, { size, after }: Paging, { where, prefix }: RowSearch) {
  const history = await historyOf(context, state);
  const list = `keys ${history.pipelineId}`;
  const search = { where, afterKey: cursorKey(list, after), batchSize: size + 1, signal: context.allowance.signal() };
  const rows = prefix
    ? rowsAt(history, state.snapshot.number, { ...search, prefix })
    : rowsInKeyOrder(history, state, search);
  const page = await rowPage(context, rows, size, (row) => row);
  return { ...page, cursorOf: ({ key }: Row) => writeCursor(list, key) };
}

export function rowsOf(
  context: Context,
  state: TableState,
  paging: Paging,
  search: RowSearch,
): Promise<Connection<Row>> {
  const { snapshot } = state;
  if (!snapshot.retained && isCursorOf(inOrderList(snapshot), paging.after)) {
    const problem = `Snapshot ${snapshot.number} was purged since that page, and with it the order of its rows`;
    throw new RowtrailError("CURSOR_EXPIRED", `${problem}. Start again without \`after\`.`);
  }
  return hasReadOrder(state, search.where) && !search.prefix
    ? inOrder(context, snapshot, paging)
    : byKey(context, state, paging, search);
}

function isCursorOf(list: string, cursor: Paging["after"]): boolean {
  try {
    return cursorNumber(list, cursor) !== undefined;
  } catch {
    return false;
  }
}

export async function rowAt(context: Context, state: TableState, key: Json): Promise<Row | undefined> {
  const history = await historyOf(context, state);
  return stateRow(history, state, encodeKey(history, { value: key }, state.snapshot.number));
}

builder.objectFields("Snapshot", (t) => ({
  row: t.field({
    type: "Row",
    nullable: true,
    description: "One row. Null if the snapshot has none with that key.",
    args: { key: t.arg({ type: "RowKey", required: true, description: "The row's key." }) },
    extensions: READS_ROWS,
    resolve: (snapshot, { key }, context) => rowAt(context, { snapshot }, key),
  }),
  rows: t.field({
    type: RowConnection,
    description: "Its rows in the order read, or with `keyPrefix` in the order of their keys as text.",
    args: {
      keyPrefix: t.arg.string({
        description: 'What the key starts with, case-sensitive. "|" separates the values of a composite key.',
      }),
      ...pageArgs(t.arg),
    },
    resolve: (snapshot, { keyPrefix, first, after }, context) =>
      rowsOf(context, { snapshot }, { size: pageSize(first), after }, { prefix: keyPrefix ?? undefined }),
  }),
}));

builder.objectField("Chunk", "rows", (t) =>
  t.field({
    type: RowConnection,
    description: "Its rows, in the order read.",
    args: pageArgs(t.arg, MAX_CHUNK_PAGE_SIZE),
    resolve: async (chunk, { first, after }, context) => {
      const paging = { size: pageSize(first, MAX_CHUNK_PAGE_SIZE), after };
      return inOrder(context, await context.load.snapshot(chunk.pipelineId, chunk.snapshot), paging, chunk);
    },
  }),
);

builder.objectType("Row", {
  description: "A row of a snapshot, or of a table at some moment.",
  fields: (t) => ({
    key: t.field({
      type: "JSON",
      description: "An object of the key columns. It can be given back, as it is, wherever a RowKey is asked for.",
      resolve: ({ key, layout }) => keyToJson(keyColumnsIn(layout, key), key),
    }),
    hash: t.string({
      description: "The canonical hash in hex: SHA-256 of `canonical`.",
      resolve: ({ cells, layout }, _args, { allowance }) =>
        hashOf(allowance, layout, { columns: layout.columns, cells }),
    }),
    canonical: t.string({
      description: "The string that is hashed: `name=value|…` by name, without NULL and ignored fields.",
      resolve: ({ cells, layout }) => under(layout).canonical({ columns: layout.columns, cells }),
    }),
    data: t.field({
      type: "JSON",
      description: "An object of every column, with the values as the source gave them.",
      resolve: ({ cells, layout }) => rowToJson(layout.columns, cells),
    }),
  }),
});
