import { expect, test } from "vitest";
import { mapped, step, transformed } from "./helpers.js";

test("divide rounds half away from zero", async () => {
  const cells = ["15", "14", "-15", "-14", "-4", null];
  expect(await mapped("int.divide", { factor: 10 }, cells, "integer")).toEqual(["2", "1", "-2", "-1", "0", null]);
  expect(await mapped("int.divide", { factor: -2 }, ["5"], "integer")).toEqual(["-3"]);
});

test("divide casts before and after, and keeps every digit", async () => {
  expect(await mapped("int.divide", { factor: 1 }, ["2.9"])).toEqual(["2"]);
  expect(await mapped("int.divide", { factor: 1, inType: "Float64" }, ["2.9"])).toEqual(["3"]);
  const big = ["90071992547409930"];
  expect(await mapped("int.divide", { factor: 10, outType: "Int64" }, big)).toEqual(["9007199254740993"]);
  await expect(mapped("int.divide", { factor: 10 }, big)).rejects.toThrow(/doesn't fit Int32 \(-2147483648 to/);
});

test.each([0, 1.5, "ten"])("divide refuses the factor %j", async (factor) => {
  await expect(mapped("int.divide", { factor }, [])).rejects.toThrow(/factor: Give a whole number other than 0/);
});

test.each(["int.fillna", "int.fillNA"])("%s fills NULL and NaN, also into another column", async (name) => {
  expect(await mapped(name, {}, ["1.5", "NaN", null], "float")).toEqual(["1.5", "0", "0"]);
  expect(await transformed([{ n: 1 }, { n: null }], step(name, { inField: "n", outField: "m", value: -1 }))).toEqual([
    { n: 1, m: 1 },
    { n: null, m: -1 },
  ]);
});

test.each(["int.to_int64", "int.parse"])("%s truncates, and takes booleans", async (name) => {
  const cells = ["2.9", "-2.9", "-0.5", "007", "9223372036854775807", null];
  expect(await mapped(name, {}, cells)).toEqual(["2", "-2", "0", "7", "9223372036854775807", null]);
  expect(await mapped(name, {}, ["true", "false"], "boolean")).toEqual(["1", "0"]);
});

test.each(["", " 1", "one", "9223372036854775808"])("to_int64 refuses %j", async (cell) => {
  await expect(mapped("int.to_int64", {}, [cell])).rejects.toThrow(`column "v": "${cell}" doesn't fit Int64`);
});
