import * as z from "zod";
import { quote } from "../base/index.js";
import { name, names } from "./settings.js";
import {
  described,
  type Field,
  fieldOf,
  invalid,
  refuseRepeats,
  type Stage,
  type TracedColumn,
  transformer,
} from "./stage.js";

const listed = z.strictObject({ columns: names });
const fromTo = z.strictObject({ from: name, to: name });
const oldToNew = z.record(z.string(), name);

function fieldsOf(columns: readonly TracedColumn[]): Field[] {
  return columns.map((column, index) => ({ column, index }));
}

function select(fields: readonly Field[]): Stage {
  if (fields.length === 0) throw invalid("no column would be left. Keep at least one.");
  const columns = fields.map(({ column }) => column);
  refuseRepeats(columns.map((column) => column.name));
  return { columns, apply: (rows) => rows.map((row) => fields.map(({ index }) => row[index] ?? null)) };
}

function renamesOf(entry: Record<string, string>): [string, string][] {
  const pair = fromTo.safeParse(entry);
  return pair.success ? [[pair.data.from, pair.data.to]] : Object.entries(entry);
}

const rename = transformer(
  z.strictObject({ columns: z.union([z.array(z.union([fromTo, oldToNew])), oldToNew]) }),
  (config, before) => {
    const columns = [...before];
    const renames = Array.isArray(config.columns) ? config.columns.flatMap(renamesOf) : Object.entries(config.columns);
    for (const [from, to] of renames) {
      const { column, index } = fieldOf(columns, from, "columns");
      if (from !== to && columns.some((other) => other.name === to)) {
        throw invalid(
          `${quote(from)} can't be renamed to ${quote(to)}, which exists. Drop or rename that column first.`,
        );
      }
      columns[index] = { ...column, name: to };
    }
    return { columns, apply: (rows) => rows };
  },
);

const copy = transformer(z.strictObject({ columns: z.array(fromTo) }), (config, before) => {
  const fields = fieldsOf(before);
  for (const { from, to } of config.columns) {
    const columns = fields.map(({ column }) => column);
    const source = fields[fieldOf(columns, from, "columns").index];
    if (!source || from === to) continue;
    const found = columns.findIndex((column) => column.name === to);
    const column = { ...source.column, name: to, origin: columns[found]?.origin, intact: false };
    fields[found < 0 ? fields.length : found] = { column, index: source.index };
  }
  return select(fields);
});

const drop = transformer(listed, (config, columns) => {
  const dropped = new Set(config.columns.map((column) => fieldOf(columns, column, "columns").index));
  return select(fieldsOf(columns).filter(({ index }) => !dropped.has(index)));
});

const project = transformer(listed, (config, columns) =>
  select(config.columns.map((column) => fieldOf(columns, column, "columns"))),
);

export const columnTransformers = {
  "frames.rename_columns": described(
    "Renames columns, in order. Write `{old: new}`, `[{old: new}]` or `[{from: old, to: new}]`. The new name must be free.",
    rename,
  ),
  "frames.copy_columns": described("Copies columns in order, overwriting. Write `[{from: old, to: new}]`.", copy),
  "frames.drop_columns": described("Removes these columns.", drop),
  "frames.project_columns": described("Keeps these columns, in this order.", project),
  "structs.project_columns": described("Another spelling of `frames.project_columns`.", project),
};
