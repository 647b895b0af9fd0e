import * as z from "zod";
import { exactForm } from "../rows/index.js";
import { caster } from "./casts.js";
import { textReader } from "./cells.js";
import { type Choice, chosenOutput, equalTo } from "./choices.js";
import { firstSightings } from "./seen.js";
import { anyValue, name, names } from "./settings.js";
import { described, fieldOf, reader, transformer, withColumns } from "./stage.js";

const filter = transformer(
  z.strictObject({ filter: z.record(z.string(), anyValue), reverse: z.boolean().default(false) }),
  (config, columns) => {
    const tests = Object.entries(config.filter).map(([column, value]) => {
      const field = fieldOf(columns, column, "filter");
      const [equal, isNull] = [equalTo(field, value), equalTo(field, null)];
      const differs: typeof equal = (row) => !equal(row) && !isNull(row);
      return config.reverse ? differs : equal;
    });
    return { columns, apply: (rows) => rows.filter((row) => tests.every((test) => test(row))) };
  },
);

const distinct = transformer(z.strictObject({ columns: names }), (config, columns) => {
  const readers = config.columns.map((column) => {
    const field = fieldOf(columns, column, "columns");
    return reader(field, (cell) => exactForm(field.column.type, cell));
  });
  const isNew = firstSightings();
  return { columns, apply: (rows) => rows.filter((row) => isNew(JSON.stringify(readers.map((read) => read(row))))) };
});

const conditional = transformer(
  z.strictObject({ conditionField: name, ifTrue: anyValue, ifFalse: anyValue, targetField: name.nullish() }),
  (config, columns) => {
    const condition = fieldOf(columns, config.conditionField, "conditionField");
    const truth = reader(condition, caster(condition.column, "Boolean"));
    const choices = [config.ifTrue, config.ifFalse].map((value): Choice => {
      const named = columns.find((column) => column.name === value);
      return named ? { column: named, index: columns.indexOf(named) } : { value };
    });
    const target = config.targetField ?? config.conditionField;
    return withColumns(columns, [chosenOutput(target, choices, (row) => (truth(row) === "true" ? 0 : 1))]);
  },
);

const coalesce = transformer(z.strictObject({ fields: names, outField: name }), (config, columns) => {
  const fields = config.fields.map((column) => fieldOf(columns, column, "fields"));
  const readers = fields.map(textReader);
  return withColumns(columns, [
    chosenOutput(config.outField, fields, (row) => readers.findIndex((read) => read(row) !== null)),
  ]);
});

const coalesceIf = transformer(
  z.strictObject({ conditionField: name, conditionValue: anyValue, trueField: name, falseField: name, outField: name }),
  (config, columns) => {
    const matches = equalTo(fieldOf(columns, config.conditionField, "conditionField"), config.conditionValue);
    const fields = [fieldOf(columns, config.trueField, "trueField"), fieldOf(columns, config.falseField, "falseField")];
    return withColumns(columns, [chosenOutput(config.outField, fields, (row) => (matches(row) ? 0 : 1))]);
  },
);

export const frameTransformers = {
  "frames.filter": described(
    "Keeps the rows that equal every `column: value` of the filter. Numbers match their text, and `null` matches NULL. Reversed, it keeps rows that differ on every entry, and drops those with NULL there.",
    filter,
  ),
  "frames.distinct": described("Keeps the first row of each combination. It needs 20 to 45 bytes of memory for each.", {
    ...distinct,
    needsAllRows: true,
  }),
  "frames.conditional": described(
    "Picks `ifTrue`, or `ifFalse` for false and NULL. Each is a column if one has that name, and otherwise a value. The target defaults to the condition's column.",
    conditional,
  ),
  "frames.coalesce": described("The first value that isn't NULL. Empty text is a value.", coalesce),
  "frames.coalesce_if": described(
    "`trueField` where the condition's column equals the value, otherwise `falseField`.",
    coalesceIf,
  ),
};
