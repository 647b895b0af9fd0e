import { describe, expect, test } from "vitest";
import { tableNameParts } from "../../../src/base/index.js";
import { capacityOf } from "../../../src/connectors/database/capacity.js";
import { fitter } from "../../../src/connectors/database/fit.js";

function written(system, native, type, cell) {
  const target = { native, capacity: capacityOf(system, native) };
  const result = fitter({ name: "c", type }, target, { system, verbatim: false })(cell);
  return result.reason ?? result;
}

describe("whether a value fits a column", () => {
  test.each([
    ["sqlserver", "datetime", "timestamp", "2024-01-05T09:30:00.997", "2024-01-05T09:30:00.997"],
    ["sqlserver", "datetime", "timestamp", "2024-01-05T09:30:00.998", "would be rounded to 1/300 of a second"],
    ["sqlserver", "datetime", "date", "1752-12-31", "is out of range"],
    ["sqlserver", "smalldatetime", "timestamp", "2024-01-05T09:30:01", "would be rounded to a minute"],
    ["sqlserver", "tinyint", "integer", "-1", "is out of range"],
    ["sqlserver", "money", "decimal", "922337203685477.5808", "is out of range"],
    ["sqlserver", "money", "decimal", "0.00001", "has 5 decimal places"],
    ["sqlserver", "float", "float", "NaN", "isn't a finite number"],
    ["sqlserver", "float", "integer", "9007199254740993", "isn't exactly a value of type float"],
    ["sqlserver", "nvarchar(1)", "text", "😀", "is 2 characters long"],
    ["sqlserver", "binary(2)", "binary", "AQ==", "is 1 byte long"],
    ["sqlserver", "bit", "integer", "1", "true"],
    ["sqlserver", "bit", "integer", "2", "isn't exactly a value of type boolean"],
    ["sqlserver", "datetime2(7)", "timestamptz", "2024-01-05T09:30:00+01:00", "2024-01-05T08:30:00"],
    ["postgresql", "character varying(1)", "text", "😀", "😀"],
    [
      "postgresql",
      "timestamp without time zone",
      "timestamp",
      "2024-01-05T09:30:00.1234567",
      "has 7 digits after the second",
    ],
    ["postgresql", "date", "date", "0044-03-15 BC", "0044-03-15 BC"],
    ["postgresql", "timestamp with time zone", "date", "-infinity", "-infinity"],
    ["postgresql", "numeric(3,-2)", "integer", "150", "would be rounded"],
    ["postgresql", "numeric(2,2)", "decimal", "0.25", "0.25"],
    ["postgresql", "text", "text", "\ud800", "contains half of a surrogate pair, which Postgres can't store"],
    ["postgresql", "jsonb", "json", '"\\u0000"', "contains the character U+0000, which Postgres can't store"],
    ["postgresql", "jsonb", "json", '"\\\\u0000"', '"\\\\u0000"'],
  ])("%s %s, given %s %j", (system, native, type, cell, expected) => {
    expect(written(system, native, type, cell)).toBe(expected);
  });
});

test("table names are read in every quoting style", () => {
  const parts = (name) => tableNameParts(name).map(({ text }) => text);
  expect(parts("Order Lines")).toEqual(["Order Lines"]);
  expect(parts('"a.b" . "c""d"')).toEqual(["a.b", 'c"d']);
  expect(parts("db.[a]]b].c")).toEqual(["db", "a]b", "c"]);
  for (const name of ["a.", ".a", '"a', "a.b.c.d"]) expect(() => parts(name)).toThrow("isn't a table name");
});
