// States and comparisons as CSV, a piece at a time. Unless `raw`, text that a spreadsheet would run as a formula is defused.

import { csvLine, defuseFormulas } from "../../connectors/index.js";
import { type ComparisonFilter, filterOn, type History, layoutAt } from "../../history/index.js";
import {
  type Cell,
  type Change,
  COLUMN_TYPES,
  type ColumnType,
  keyParts,
  matchColumns,
  namesOf,
  type Row,
  type RowFilter,
  shownSides,
  type TypedRow,
  untaggedRow,
} from "../../rows/index.js";
import { type StateComparison, stateChanges } from "./compare.js";
import { stateRows, type TableState } from "./states.js";

/** A filter that doesn't fit is refused here, before the first piece. */
export function stateCsv(
  history: History,
  state: TableState,
  { raw, where }: { raw: boolean; where?: RowFilter },
): AsyncGenerator<string> {
  const layout = layoutAt(history, state.snapshot.number);
  if (where) filterOn(history, where, layout);
  const safe = raw ? (row: Row) => row : defuseFormulas(layout.columns);
  async function* pieces() {
    yield csvLine(safe(namesOf(layout.columns)));
    for await (const rows of stateRows(history, state, { where }))
      yield rows.map(({ cells }) => csvLine(safe(untaggedRow(layout.columns, cells)))).join("");
  }
  return pieces();
}

const DEFUSERS = new Map(COLUMN_TYPES.map((type) => [type, defuseFormulas([{ name: "", type }])]));

type Value = { type: ColumnType; cell: Cell };

const text = (cell: Cell): Value => ({ type: "text", cell });

/** As a key is typed: its value, or name=value,name=value. */
function keyValue({ key, keyColumns }: Change): Value {
  const parts = keyParts(key);
  if (parts.length === 1) return { type: keyColumns[0]?.type ?? "text", cell: parts[0] ?? "" };
  return text(
    parts.map((part, at) => `${keyColumns[at]?.name}=${/^"|,/.test(part) ? JSON.stringify(part) : part}`).join(","),
  );
}

/** Finds a column that `named` has in rows of any layout, whatever it is called there. */
function valueFinder(named: TypedRow["columns"]): (row: TypedRow | null, name: string) => Value {
  const places = new Map<TypedRow["columns"], Map<string | undefined, number>>();
  return (row, name) => {
    if (!row) return text(null);
    const found =
      places.get(row.columns) ?? new Map(matchColumns(row.columns, named).map((place, at) => [named[at]?.name, place]));
    places.set(row.columns, found);
    const place = found.get(name) ?? -1;
    return { type: row.columns[place]?.type ?? "text", cell: row.cells[place] ?? null };
  };
}

/** A line for each field that differs, so that all the tables of a group fit under one header. */
export async function* comparisonCsv(
  tables: readonly { name: string; comparison: StateComparison }[],
  { raw, ...filter }: ComparisonFilter & { raw: boolean },
): AsyncGenerator<string> {
  const line = (values: Value[]) =>
    csvLine(values.map(({ type, cell }) => (raw ? cell : (DEFUSERS.get(type)?.([cell])[0] ?? null))));
  yield csvLine(["pipeline", "change", "key", "column", "before", "after"]);
  for (const { name, comparison } of tables) {
    const find = valueFinder(layoutAt(comparison.history, comparison.newer.number).columns);
    function linesOf(change: Change): string[] {
      const start = [text(name), text(change.kind), keyValue(change)];
      if (change.columns.length === 0) return [line([...start, text(null), text(null), text(null)])];
      const [before, after] = shownSides(change.before, change.after);
      return change.columns.map((column) => line([...start, text(column), find(before, column), find(after, column)]));
    }
    for await (const batch of stateChanges(comparison, filter)) {
      // Each line repeats the key, so a batch of wide rows could be far longer as text.
      for (let at = 0; at < batch.length; at += 100)
        yield batch
          .slice(at, at + 100)
          .flatMap(({ change }) => linesOf(change))
          .join("");
    }
  }
}
