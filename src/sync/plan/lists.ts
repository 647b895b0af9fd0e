import { parsedBatches } from "../../connectors/batches.js";
import { named } from "../../connectors/database/columns.js";
import { arrayOf, arrayTypeOf, listOf } from "../../connectors/postgresql/lists.js";
import type { Respell, TableRead } from "../../connectors/types.js";
import type { Cell, Column } from "../../rows/columns.js";
import { convertCell } from "../../rows/values.js";

interface View {
  column: Column;
  cell(theirs: string): Cell;
  /** What the destination holds for written cells. */
  held: Respell | undefined;
}

function viewOf(read: TableRead, theirs: Column, ours: Column): View | undefined {
  const [ourArray, theirArray] = [arrayTypeOf(ours), arrayTypeOf(theirs)];
  // A file has no types of its own, and gives a list as the text that it is expected to be.
  if (ourArray && (theirs.type === "json" || !read.respeller)) {
    const column: Column = { name: theirs.name, type: "text", native: ours.native };
    const held = async (cells: string[]) => cells.map((cell) => listOf(cell, ourArray) ?? null);
    return { column, held, cell: (cell) => arrayOf(cell, ourArray) ?? convertCell(cell, theirs.type, column) };
  }
  if (!theirArray || ours.type !== "json") return undefined;
  const column: Column = { name: theirs.name, type: "json" };
  return { column, held: read.respeller?.(ours), cell: (cell) => listOf(cell, theirArray) ?? cell };
}

/** A destination's read, with the arrays that it holds as lists as arrays again, and the other way round. */
export function inWrittenForm(read: TableRead, written: readonly Column[]): TableRead {
  const views = new Map<Column, View>();
  for (const ours of written) {
    const theirs = named(read.columns, ours.name);
    const view = theirs && viewOf(read, theirs, ours);
    if (view) views.set(theirs, view);
  }
  if (views.size === 0) return read;
  const inOrder = read.columns.map((column) => views.get(column));
  const shown = (view: View | undefined, cell: Cell) => (view && cell !== null ? view.cell(cell) : cell);
  async function* batches() {
    for await (const rows of parsedBatches(read))
      yield rows.map((row) => row.map((cell, at) => shown(inOrder[at], cell)));
  }
  return {
    ...read,
    columns: read.columns.map((column, at) => inOrder[at]?.column ?? column),
    batches: batches(),
    respeller(ours) {
      const theirs = named(read.columns, ours.name);
      const view = theirs && views.get(theirs);
      const held = view?.held;
      return held ? async (cells) => (await held(cells)).map((cell) => shown(view, cell)) : read.respeller?.(ours);
    },
    close: () => read.close(),
  };
}
