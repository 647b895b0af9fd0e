import * as z from "zod";
import { decimalPlaces, plainDecimal, scaledDecimal } from "../rows/index.js";
import { CASTS, caster, NUMBER_CAST_NAMES } from "./casts.js";
import { textReader } from "./cells.js";
import { chosenOutput } from "./choices.js";
import { anyValue, inOut, text } from "./settings.js";
import { described, fieldOf, reader, transformer, withColumn, withColumns } from "./stage.js";

/** Rounds half away from zero. NaN and the infinities stay as they are. */
function roundedQuotient(number: string, factor: bigint): string {
  const plain = plainDecimal(number);
  if (plain === undefined) return number;
  const places = decimalPlaces(plain);
  const twice = (2n * scaledDecimal(plain, places)) / (factor * 10n ** BigInt(places));
  return String((twice + (twice < 0n ? -1n : 1n)) / 2n);
}

const numberType = z.enum(NUMBER_CAST_NAMES);

const divide = transformer(
  z.strictObject({
    ...inOut,
    factor: text.refine((factor) => /^-?[1-9]\d*$/.test(factor), "Give a whole number other than 0"),
    inType: numberType.default("Int64"),
    outType: numberType.default("Int32"),
  }),
  (config, columns) => {
    const field = fieldOf(columns, config.inField, "inField");
    const column = { name: config.outField ?? config.inField, type: CASTS.get(config.outType)?.type ?? "integer" };
    const [castIn, castOut] = [caster(field.column, config.inType), caster(column, config.outType)];
    const factor = BigInt(config.factor);
    const quotient = reader(field, (cell) => {
      const number = castIn(cell);
      return number === null ? null : castOut(roundedQuotient(number, factor));
    });
    return withColumn(columns, column, quotient);
  },
);

const fillNa = transformer(z.strictObject({ ...inOut, value: anyValue.default(0) }), (config, columns) => {
  const field = fieldOf(columns, config.inField, "inField");
  const read = textReader(field);
  const output = chosenOutput(config.outField ?? config.inField, [field, { value: config.value }], (row) => {
    const value = read(row);
    return value === null || (value === "NaN" && field.column.type !== "text") ? 1 : 0;
  });
  return withColumns(columns, [output]);
});

const toInt64 = transformer(z.strictObject(inOut), (config, columns) => {
  const field = fieldOf(columns, config.inField, "inField");
  const cast = reader(field, caster(field.column, "Int64"));
  return withColumn(columns, { name: config.outField ?? config.inField, type: "integer" }, cast);
});

export const numberTransformers = {
  "int.divide": described(
    "Casts, divides by a whole number, rounds half away from zero, and casts again. Types are `Int8` to `Int64`, `UInt8` to `UInt64`, `Float32` and `Float64`.",
    divide,
  ),
  "int.fillna": described("Fills NULL and NaN.", fillNa),
  "int.fillNA": described("Another spelling of `int.fillna`.", fillNa),
  "int.to_int64": described("Cuts off the fraction. Booleans are 0 and 1. Empty or padded text fails.", toInt64),
  "int.parse": described("Another spelling of `int.to_int64`.", toInt64),
};
