import type { ZodType } from "zod";
import { quote, RowtrailError, within } from "../base/index.js";
import { type Cell, type Column, columnIndex, type Row } from "../rows/index.js";

/** A column between two steps, with what is known about where it came from. */
export interface TracedColumn extends Column {
  /** The input column that this one continues, through renames and edits in place. */
  origin?: string;
  /** Its cells are still those of `origin`. */
  intact?: boolean;
  /** It is `json` only because its type depends on the data. */
  unsettled?: boolean;
}

/** One step, bound to the columns that it receives. It never changes the rows that it is given. */
export interface Stage {
  columns: TracedColumn[];
  apply(rows: Row[]): Row[];
}

export interface Transformer {
  schema: ZodType;
  /** What it gives for a row depends on more than that row and its settings. */
  needsAllRows?: boolean;
  compile(config: unknown, columns: TracedColumn[]): Promise<Stage>;
}

export function invalid(message: string): RowtrailError {
  return new RowtrailError("BAD_TRANSFORMER", message);
}

export function badValue(message: string): RowtrailError {
  return new RowtrailError("BAD_VALUE", message);
}

export function transformer<Config>(
  schema: ZodType<Config>,
  compile: (config: Config, columns: TracedColumn[]) => Stage | Promise<Stage>,
): Transformer {
  return {
    schema,
    async compile(config, columns) {
      const parsed = schema.safeParse(config ?? {});
      if (parsed.success) return compile(parsed.data, columns);
      throw invalid(
        parsed.error.issues.map(({ path, message }) => `${["config", ...path].join(".")}: ${message}`).join("; "),
      );
    },
  };
}

/** A column that a setting names. */
export interface Field {
  column: TracedColumn;
  index: number;
}

export function fieldOf(columns: readonly TracedColumn[], name: string, setting: string): Field {
  const index = columnIndex(columns, name, setting);
  return { column: columns[index] ?? { name, type: "text" }, index };
}

/** Reads a field through a function of its cell, naming the column if that fails. NULL stays NULL. */
export function reader<T>({ column, index }: Field, read: (cell: string) => T): (row: Row) => T | null {
  return (row) => {
    const cell = row[index] ?? null;
    try {
      return cell === null ? null : read(cell);
    } catch (error) {
      throw within(`column ${quote(column.name)}`, error);
    }
  };
}

export interface Output {
  column: Pick<TracedColumn, "name" | "type" | "inferred" | "native" | "unsettled">;
  cell(row: Row): Cell;
}

/** Overwrites or appends columns. Each output is computed from the row as it arrived. */
export function withColumns(before: readonly TracedColumn[], outputs: readonly Output[]): Stage {
  const columns = [...before];
  const writes = outputs.map(({ column, cell }) => {
    const found = columns.findIndex(({ name }) => name === column.name);
    const index = found < 0 ? columns.length : found;
    columns[index] = { ...column, origin: columns[index]?.origin, intact: false };
    return { index, cell };
  });
  return {
    columns,
    apply: (rows) =>
      rows.map((row) => {
        const next = row.slice();
        for (const { index, cell } of writes) next[index] = cell(row);
        return next;
      }),
  };
}

export function withColumn(before: readonly TracedColumn[], column: Output["column"], cell: Output["cell"]): Stage {
  return withColumns(before, [{ column, cell }]);
}

export function refuseRepeats(names: readonly string[]): void {
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined)
    throw invalid(`two columns would be named ${quote(repeated)}. Rename or drop one of them.`);
}

/** Adds what editors and the manual say of a transformer. */
export function described(description: string, step: Transformer): Transformer {
  return { ...step, schema: step.schema.describe(description) };
}
