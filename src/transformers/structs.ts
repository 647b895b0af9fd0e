import * as z from "zod";
import { cellValue, jsonCell, listReader, literal, nestedValue } from "./cells.js";
import { pathReader } from "./paths.js";
import { anyValue, inOut, name, oneOf } from "./settings.js";
import { described, fieldOf, reader, transformer, withColumn } from "./stage.js";

const staticField = transformer(
  z.strictObject({ field: name, value: anyValue, only_add_if_missing: z.boolean().default(false) }),
  (config, columns) => {
    if (config.only_add_if_missing && columns.some((column) => column.name === config.field)) {
      return { columns, apply: (rows) => rows };
    }
    const { type, cell } = literal(config.value);
    return withColumn(columns, { name: config.field, type }, () => cell);
  },
);

const jsonPath = transformer(
  z
    .strictObject({
      ...inOut,
      jsonPath: name.optional(),
      path: name.optional(),
      defaultValue: anyValue.optional(),
      defaultVal: anyValue.optional(),
    })
    .refine(...oneOf("jsonPath", "path")),
  (config, columns) => {
    const field = fieldOf(columns, config.inField, "inField");
    const [missing = ""] = [config.defaultValue, config.defaultVal].filter((value) => value !== undefined);
    const follow = pathReader(config.jsonPath ?? config.path ?? "$", missing);
    const read = reader(field, (cell) => nestedValue(field.column, cell));
    return withColumn(columns, { name: config.outField ?? config.inField, type: "json", unsettled: true }, (row) => {
      const value = read(row);
      return jsonCell(value === null ? missing : follow(value));
    });
  },
);

const composition = z.strictObject({ map: z.record(z.string(), name), outField: name });

const composeStruct = transformer(composition, (config, columns) => {
  const members = Object.entries(config.map).map(([member, column]) => {
    const field = fieldOf(columns, column, "map");
    return { member, read: reader(field, (cell) => cellValue(field.column, cell)) };
  });
  return withColumn(columns, { name: config.outField, type: "json" }, (row) =>
    jsonCell(Object.fromEntries(members.map(({ member, read }) => [member, read(row)]))),
  );
});

const composeList = transformer(composition, (config, columns) => {
  const members = Object.entries(config.map).map(([member, column]) => ({
    member,
    read: listReader(fieldOf(columns, column, "map")),
  }));
  return withColumn(columns, { name: config.outField, type: "json" }, (row) => {
    const lists = members.map(({ member, read }) => ({ member, list: read(row) ?? [] }));
    const length = Math.max(0, ...lists.map(({ list }) => list.length));
    const structAt = (at: number) => Object.fromEntries(lists.map(({ member, list }) => [member, list[at] ?? null]));
    return jsonCell(Array.from({ length }, (_item, at) => structAt(at)));
  });
});

export const structTransformers = {
  "structs.staticfield": described("Sets a column to a constant of any type.", staticField),
  "structs.jsonpath": described(
    "Follows `jsonPath`, also spelt `path`. NULL or a missing path gives `defaultValue`, also spelt `defaultVal`, or else empty text.",
    jsonPath,
  ),
  "structs.compose_struct": described("An object for each row, from a map of `member: column`.", composeStruct),
  "structs.compose_list_of_structs": described(
    "Zips list columns into a list of objects, padding with NULL.",
    composeList,
  ),
};
