import * as z from "zod";
import { type Cell, isJsonObject, type Json, type Row } from "../rows/index.js";
import { cellValue, jsonCell, nestedValue } from "./cells.js";
import { pathReader } from "./paths.js";
import { name } from "./settings.js";
import { described, type Field, fieldOf, reader, refuseRepeats, type TracedColumn, transformer } from "./stage.js";

function unsettled(column: string): TracedColumn {
  return { name: column, type: "json", unsettled: true };
}

/** `iterField` is a column, or a column and a path into it. */
function elementReader(columns: readonly TracedColumn[], iterField: string): (row: Row) => Json[] | null {
  const isColumn = columns.some((column) => column.name === iterField);
  const parent = isColumn ? undefined : columns.findLast((column) => iterField.startsWith(`${column.name}.`));
  const field = fieldOf(columns, parent?.name ?? iterField, "iterField");
  const follow = pathReader(iterField.slice(field.column.name.length), null);
  return reader(field, (cell) => {
    const value = follow(nestedValue(field.column, cell));
    return value === null || Array.isArray(value) ? value : [value];
  });
}

/** `colMap` maps output to parent column. It is read the other way round when only that names a column. */
function parentField(columns: readonly TracedColumn[], [key, value]: [string, string]): Field {
  const has = (wanted: string) => columns.some((column) => column.name === wanted);
  const [output, parent] = !has(value) && has(key) ? [value, key] : [key, value];
  const { column, index } = fieldOf(columns, parent, "colMap");
  // The cells repeat for each element, so they no longer identify a row.
  return { column: { ...column, name: output, intact: false }, index };
}

function memberReader(path: string, alone: boolean): (element: Json) => Cell {
  const follow = pathReader(path, "");
  const isScalar = (element: Json) => !isJsonObject(element) && !Array.isArray(element);
  return (element) => jsonCell(alone && isScalar(element) ? element : follow(element));
}

const extract = transformer(
  z.strictObject({
    iterField: name,
    fieldMap: z.record(z.string(), z.string()).default({}),
    colMap: z.record(z.string(), name).default({}),
  }),
  (config, before) => {
    const elementsOf = elementReader(before, config.iterField);
    const paths = Object.entries(Object.keys(config.fieldMap).length > 0 ? config.fieldMap : { value: "$" });
    const members = paths.map(([, path]) => memberReader(path, paths.length === 1));
    const parents = Object.entries(config.colMap).map((entry) => parentField(before, entry));
    const columns = [...paths.map(([output]) => unsettled(output)), ...parents.map(({ column }) => column)];
    refuseRepeats(columns.map((column) => column.name));
    const expand = (row: Row) =>
      (elementsOf(row) ?? []).map((element) => [
        ...members.map((read) => read(element)),
        ...parents.map(({ index }) => row[index] ?? null),
      ]);
    return { columns, apply: (rows) => rows.flatMap(expand) };
  },
);

const keyValueRows = transformer(
  z.strictObject({ keyField: name, listField: name, objSource: name.nullish() }),
  (config, columns) => {
    refuseRepeats([config.keyField, config.listField]);
    const sources = config.objSource ? [config.objSource] : columns.map((column) => column.name);
    const fields = sources.map((column) => fieldOf(columns, column, "objSource"));
    const expand = (row: Row) =>
      fields.flatMap(({ column, index }) => {
        const cell = row[index] ?? null;
        const value = cell === null ? null : cellValue(column, cell);
        const elements = Array.isArray(value) ? value : value ? [value] : [];
        return elements.map((element) => [column.name, jsonCell(element)]);
      });
    let done = false;
    return {
      columns: [{ name: config.keyField, type: "text" }, unsettled(config.listField)],
      apply([first]) {
        if (done || !first) return [];
        done = true;
        return expand(first);
      },
    };
  },
);

export const nestedRowTransformers = {
  "frames.extract_nested_rows": described(
    "A row for each element of the list at `iterField`, a column or a path. It has only the columns of `fieldMap` (`output: path`, or else `value`) and `colMap` (`output: parent column`). A missing path gives empty text, and a NULL list no rows.",
    extract,
  ),
  "structs.list_columns_to_key_value_rows": described(
    "From the first row only, a row of column name and element for each element of each column, or of `objSource` alone. A single value is one element. NULL, empty text, 0 and false are none.",
    { ...keyValueRows, needsAllRows: true },
  ),
};
