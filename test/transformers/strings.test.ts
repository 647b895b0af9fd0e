import { createHash, createHmac } from "node:crypto";
import { describe, expect, test } from "vitest";
import { mapped, step, transformed } from "./helpers.js";

test.each([
  ["strings.set_default", { defaultValue: "?" }, [null, "", "a"], ["?", "", "a"]],
  ["strings.set_default", { default: 0 }, [null], ["0"]],
  ["strings.strip", { stripChars: "-*😀" }, ["-*a-b*😀", "--", "", null], ["a-b", "", "", null]],
  ["strings.strip", {}, [" \ta b\n"], ["a b"]],
  ["strings.lowercase", {}, ["ÅÄÖ", "ΟΔΟΣ", null], ["åäö", "οδος", null]],
  ["strings.uppercase", {}, ["straße"], ["STRASSE"]],
  ["strings.quote", {}, ["O'Neil", "", null], ["'O'Neil'", "''", null]],
  ["strings.quote", { quote: '"' }, ["a"], ['"a"']],
  ["strings.substring", { start: 1, length: 2 }, ["😀åbc", "a", null], ["åb", "", null]],
  ["strings.substring", { start: -2 }, ["abc", "a"], ["bc", "a"]],
  ["strings.substring", { start: -4, length: 2 }, ["abc", "a"], ["a", ""]],
  ["strings.add_prefix", { prefix: "no-" }, ["7", null], ["no-7", null]],
  ["strings.split_into_listfield", { separator: "," }, ["a,,b", "", null], ['["a","","b"]', '[""]', null]],
  ["strings.split_into_listfield", {}, ["a😀"], ['["a","😀"]']],
  ["strings.join_listfield", {}, ['["a",null,"b"]', "[]", null], ["a,b", "", null]],
  ["misc.sam_from_dn", {}, ["CN=a=b,OU=x", "plain,OU=x", null], ["a=b", null, null]],
  ["misc.lookup", { mapping: { se: "Sweden", x: null } }, ["SE", "no", "x", null], ["Sweden", "no", null, null]],
  ["misc.lookup", { mapping: { se: "Sweden" }, caseInsensitive: false }, ["SE", "toString"], ["SE", "toString"]],
  ["mask.redact", {}, ["secret", "", null], ["***", "***", null]],
  ["mask.redact", { keepLast: 4, replacement: "#" }, ["5500000000001234", "1234"], ["#1234", "#"]],
])("%s with %j", async (transformer, config, cells, expected) => {
  expect(await mapped(transformer, config, cells)).toEqual(expected);
});

test("casts each type to V1's text", async () => {
  expect(await mapped("strings.cast", {}, ["1", "2.5"], "float")).toEqual(["1.0", "2.5"]);
  expect(await mapped("strings.cast", {}, ["9007199254740993"], "integer")).toEqual(["9007199254740993"]);
  expect(await mapped("strings.cast", {}, ['"a"', "null", "[1]"], "json")).toEqual(["a", null, "[1]"]);
});

test("text transformers accept a column that holds only NULL", async () => {
  expect(await transformed([{ a: null }], step("strings.uppercase", { inField: "a" }))).toEqual([{ a: null }]);
});

test("inOutMap cases several columns, without inField", async () => {
  const rows = await transformed([{ a: "X", b: "Y" }], step("strings.lowercase", { inOutMap: { a: "c", b: "b" } }));
  expect(rows).toEqual([{ a: "X", b: "y", c: "x" }]);
});

test("split may overwrite its input, and splits characters without a separator", async () => {
  const split = (config) => transformed([{ a: "x-y-z" }], step("strings.split", { inField: "a", ...config }));
  expect(await split({ outFields: ["a", "b"], separator: "-" })).toEqual([{ a: "x", b: "y-z" }]);
  expect(await split({ outFields: ["a", "b", "c"] })).toEqual([{ a: "x", b: "-", c: "y-z" }]);
});

test("join_listfield names a value that isn't a list", async () => {
  await expect(mapped("strings.join_listfield", {}, ["7"], "json")).rejects.toThrow(/"7" isn't a list/);
});

test("strings.hash takes numbers, and one field or several", async () => {
  const sha1 = (text) => createHash("sha1").update(text).digest("hex");
  const rows = await transformed(
    [{ n: 12, s: "x" }],
    step("strings.hash", { inField: "n", outField: "one" }),
    step("strings.hash", { inFields: ["s", "n"], outField: "both" }),
  );
  expect(rows).toEqual([{ n: 12, s: "x", one: sha1("12"), both: sha1("x12") }]);
});

test("guid_from_fields gives the UUIDs of Python's uuid5", async () => {
  const guid = (outField, config) => step("misc.guid_from_fields", { inFields: ["a", "b", "c"], outField, ...config });
  const [row] = await transformed(
    [{ a: "å", b: null, c: true }],
    guid("usual"),
    guid("own", { namespace: "n", separator: "-" }),
  );
  expect([row.usual, row.own]).toEqual([
    "37ae1bc1-1548-5768-9359-bff897b5b51e",
    "0538f58a-7ff0-5dd7-a775-0aff9935f592",
  ]);
});

describe("mask.hmac", () => {
  const hmac = (secret, text) => createHmac("sha256", secret).update(text).digest("hex");

  test("gives the HMAC-SHA-256 of RFC 4231", async () => {
    expect(await mapped("mask.hmac", { secret: "Jefe" }, ["what do ya want for nothing?", null])).toEqual([
      "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
      null,
    ]);
  });

  test("masks several columns in place, numbers as their text", async () => {
    const rows = await transformed([{ a: 7, b: "7" }], step("mask.hmac", { inFields: ["a", "b"], secret: "k" }));
    expect(rows).toEqual([{ a: hmac("k", "7"), b: hmac("k", "7") }]);
  });

  test("refuses an empty secret", async () => {
    await expect(mapped("mask.hmac", { secret: "" }, [])).rejects.toThrow(/config\.secret/);
  });
});

describe("strings.format", () => {
  test.each([
    ["{value:04d}", "integer", "-7", "-007"],
    ["{value:,}", "integer", "9007199254740993", "9,007,199,254,740,993"],
    ["{value:010,d}", "integer", "1234", "00,001,234"],
    ["{value:#x}", "integer", "255", "0xff"],
    ["{value:.2f}", "float", "2.675", "2.67"],
    ["{value:.2f}", "decimal", "2.665", "2.66"],
    ["{value:+.1%}", "float", "0.256", "+25.6%"],
    ["{value:.0%}", "float", "2.675", "268%"],
    ["{value:.5}", "float", "1", "1.0"],
    ["{value:.2e}", "float", "12345.678", "1.23e+04"],
    ["{value:.3g}", "float", "0.00001234", "1.23e-05"],
    ["{value:*^6}", "text", "å😀", "**å😀**"],
    ["{value:.2}", "text", "abc", "ab"],
    ["{{{value}}}{}", "boolean", "true", "{True}True"],
    ["{value}", "timestamp", "2026-03-04T05:06:07", "2026-03-04 05:06:07"],
    ["{value:%d/%m/%y %H.%f}", "timestamp", "2026-03-04T05:06:07.25", "04/03/26 05.250000"],
  ])("%s of the %s %s", async (format_string, type, cell, expected) => {
    expect(await mapped("strings.format", { format_string }, [cell, null], type)).toEqual([expected, null]);
  });

  test.each(["{other}", "{value.length}", "{value", "{value:q}", "{value:%Q}", "{value:999999999d}"])(
    "refuses %s before any row",
    async (format_string) => {
      await expect(mapped("strings.format", { format_string }, [])).rejects.toThrow(/format_string has/);
    },
  );

  test("names a value that doesn't suit the format", async () => {
    const format = (cell) => mapped("strings.format", { format_string: "{value:d}" }, [cell]);
    await expect(format("abc")).rejects.toThrow(/column "v": "abc" isn't a number/);
    await expect(format("1.5")).rejects.toThrow(/"1.5" isn't a whole number/);
  });
});
