import { arrayOf, arrayTypeOf, listOf, named, type Respell, type TableRead } from "../../connectors/index.js";
import { type Cell, type Column, convertCell, type Row } from "../../rows/index.js";

interface View {
  column: Column;
  cell(theirs: string): Cell;
  /** What the destination holds for written cells. */
  held: Respell | undefined;
}

function viewOf(read: TableRead, theirs: Column, ours: Column): View | undefined {
  const [ourArray, theirArray] = [arrayTypeOf(ours), arrayTypeOf(theirs)];
  if (ourArray && theirs.type === "json") {
    const column: Column = { name: theirs.name, type: "text" };
    const held = async (cells: string[]) => cells.map((cell) => listOf(cell, ourArray) ?? null);
    return { column, held, cell: (cell) => arrayOf(cell, ourArray) ?? convertCell(cell, theirs.type, column) };
  }
  if (!theirArray || ours.type !== "json") return undefined;
  const column: Column = { name: theirs.name, type: "json" };
  return { column, held: read.respeller?.(ours), cell: (cell) => listOf(cell, theirArray) ?? cell };
}

export interface WrittenForm extends Pick<TableRead, "columns" | "respeller"> {
  row(theirs: Row): Row;
}

/** A destination's read, with the arrays that it holds as lists as arrays again, and the other way round. */
export function inWrittenForm(read: TableRead, written: readonly Column[]): WrittenForm {
  const views = new Map<Column | undefined, View>();
  for (const ours of written) {
    const theirs = named(read.columns, ours.name);
    const view = theirs && viewOf(read, theirs, ours);
    if (view) views.set(theirs, view);
  }
  const inOrder = read.columns.map((column) => views.get(column));
  const shown = (view: View | undefined, cell: Cell) => (view && cell !== null ? view.cell(cell) : cell);
  return {
    columns: read.columns.map((column, at) => inOrder[at]?.column ?? column),
    row: (theirs) => (views.size === 0 ? theirs : theirs.map((cell, at) => shown(inOrder[at], cell))),
    respeller(ours) {
      const view = views.get(named(read.columns, ours.name));
      const held = view?.held;
      return held ? async (cells) => (await held(cells)).map((cell) => shown(view, cell)) : read.respeller?.(ours);
    },
  };
}
