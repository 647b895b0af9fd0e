import { expect, test } from "vitest";
import { parseKey } from "../../src/app/index.js";
import { changeLines, showKey } from "../../src/cli/changes.js";
import { moment } from "../../src/cli/options.js";
import { showValue } from "../../src/cli/values.js";
import { progressLine } from "../../src/cli/work.js";
import { keyEncoder } from "../../src/rows/index.js";

const text = (name) => ({ name, type: "text" });
const id = { name: "id", type: "integer" };

test.each(['a,"b"=c', "", " \u00a0\n\x1b|\\", "x".repeat(200)])("the key %j can be typed as it is shown", (value) => {
  for (const keyColumns of [[text("org")], [text("org"), id]]) {
    const key = keyEncoder(
      keyColumns,
      keyColumns.map(({ name }) => name),
    )([value, "7"]);
    expect(parseKey(keyColumns, showKey({ key, keyColumns }))).toBe(key);
  }
});

test.each([
  ["text", "a\u00a0b\u200b", '"a\\u00a0b\\u200b"'],
  ["text", "\u202eabc\u009b", '"\\u202eabc\\u009b"'],
  ["text", "👩‍🔧 åø", '"👩‍🔧 åø"'],
  ["integer", "n/a", '"n/a"'],
  ["json", '{"a":\n1}', '{"a":\\n1}'],
])("the %s value %j is shown as %s", (type, cell, shown) => {
  expect(showValue({ type, cell })).toBe(shown);
});

test("long values are cut around their difference, and wide rows after twenty fields, unless they are wanted whole", () => {
  const columns = [id, ...Array.from({ length: 25 }, (_, index) => text(`c${index}`))];
  const row = (word) => ({
    columns,
    cells: ["1", ...columns.slice(1).map(() => `${"a".repeat(500)}${word}${"z".repeat(500)}`)],
  });
  const change = {
    kind: "UPDATE",
    key: "1",
    keyColumns: [id],
    before: row("OLD"),
    after: row("NEW"),
    columns: columns.slice(1).map(({ name }) => name),
  };
  const lines = changeLines(change);
  expect(lines[1]).toContain(`…"${"a".repeat(15)}OLD${"z".repeat(42)}"…`);
  expect(lines.at(-1)).toContain("5 more columns");
  expect(changeLines(change, { full: true }).filter((line) => line.includes(row("NEW").cells[1]))).toHaveLength(25);
});

test("times are in UTC unless they have an offset, and a day that doesn't exist is refused", () => {
  const until = (typed) => moment("23:59:59.999")(typed).toISOString();
  expect(until("2026-01-31")).toBe("2026-01-31T23:59:59.999Z");
  expect(until("2026-01-31 09:30:05 UTC")).toBe("2026-01-31T09:30:05.000Z");
  expect(until("2026-01-31T09:30+01:00")).toBe("2026-01-31T08:30:00.000Z");
  for (const typed of ["2026-02-30", "2026-13-01", "0000-01-01", "03/04/2026"])
    expect(() => until(typed)).toThrow("Give a day");
});

test("the progress bar fills with the rows read, and gives way to a count past the estimate", () => {
  const at = (rowsRead) => progressLine("orders", { stage: "STAGING", rowsRead, rowsExpected: 4000 });
  expect(at(1000)).toBe("orders: reading [######------------------] 1,000 of about 4,000 rows");
  expect(at(5000)).toBe("orders: reading 5,000 rows");
});
