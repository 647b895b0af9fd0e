import { describe, expect, test } from "vitest";
import {
  afterDecision,
  columnsAfterRejection,
  partLostLineEnd,
  respellingCounter,
  watchChanges,
} from "../../src/gate/index.js";
import { judged, signs, threshold, update } from "./given.js";

const column = (filled, more = {}) => ({ name: "email", type: "text", inferred: false, filled, ...more });
const CLEARED = { UPDATE: 1, signs: signs({ cleared: new Set(["email"]) }) };
const going = (was, now, more = {}) => judged({ approvedColumns: [was], columns: now ? [now] : [], ...more });

describe("a column", () => {
  test("that is gone or retyped is held although no row changed, and a new one isn't", () => {
    const gone = { column: "email", reason: 'The column "email" is gone from the source' };
    expect(going(column(5), undefined)).toMatchObject({ columnHolds: [gone], reasons: [gone.reason], trusted: false });
    expect(going(column(5), column(5, { type: "integer" })).reasons).toEqual([
      'The column "email" changed type from text to integer',
    ]);
    expect(judged({ columns: [column(5)] }).reasons).toEqual([]);
  });

  test("has no type to keep while it was guessed from no values", () => {
    const now = column(5, { type: "integer" });
    expect(going(column(0, { inferred: true }), now).reasons).toEqual([]);
    expect(going(column(0), now).reasons).toHaveLength(1);
  });

  test.each([
    [1_000, 500, "had values in 1,000 rows and now has 499"],
    [100, 11, "had values in 100 rows and now has 10"],
    [10, 2, "had values in 10 rows and now has 1"],
  ])("with %i values in 1,000 rows may fall to %i", (was, least, what) => {
    expect(going(column(was), column(least), CLEARED).reasons).toEqual([]);
    expect(going(column(was), column(least - 1), CLEARED).reasons).toEqual([expect.stringContaining(what)]);
  });

  test.each([
    ["it had under 10 values", 9, 0, CLEARED],
    ["it is exempt", 1_000, 0, { ...CLEARED, gate: { exemptColumns: ["email"] } }],
    ["the table shrank with it", 1_000, 400, { ...CLEARED, DELETE: 600, gate: { maxDeletes: threshold("100%") } }],
    ["only rows that had one have gone", 100, 5, { DELETE: 95 }],
  ])("may lose its values if %s", (_, was, now, more) => {
    expect(going(column(was), column(now), more).reasons).toEqual([]);
  });

  test("that is ignored is watched too, although no update shows it", () => {
    expect(going(column(1_000), column(1), { ignoredColumns: ["email"] }).columnHolds).toHaveLength(1);
  });

  test("stays held when the gate is turned off", () => {
    const { columnHolds } = going(column(5), undefined);
    const gate = { mode: "off" };
    expect(going(column(5), undefined, { gate }).columnHolds).toEqual([]);
    expect(going(column(5), undefined, { gate, earlierColumnHolds: columnHolds }).columnHolds).toEqual(columnHolds);
  });

  test("is taken as it is now after a rejection, while the others stay as they were approved", () => {
    const [gone, name] = [column(1, { name: "gone" }), column(1, { name: "name" })];
    const now = [column(0), { ...name, filled: 2 }];
    const holds = [{ column: "email" }, { column: "gone" }];
    expect(columnsAfterRejection([column(50), gone, name], now, holds)).toEqual([name, column(0)]);
  });
});

describe("the memory of a column", () => {
  /** The number of values after each run. A person decides each hold. Gives the runs that were held. */
  function heldRuns([first, ...later], approved = true) {
    let { memory } = judged({});
    return later.flatMap((filled, at) => {
      const verdict = going(column(later[at - 1] ?? first), column(filled), { ...CLEARED, memory });
      ({ memory } = verdict);
      if (verdict.reasons.length === 0) return [];
      memory = afterDecision(memory, { approved, deletes: false, columns: ["email"], source: undefined });
      return [at + 1];
    });
  }

  test("catches a loss in steps, and counts again from what a person has seen", () => {
    expect(heldRuns([1_000, 700, 490, 400])).toEqual([2]);
  });

  test("lets a sparse one be set and cleared all day", () => {
    expect(heldRuns([0, 50, 0, 50, 0])).toEqual([]);
  });

  test("lets a full one swing once a person has approved that, and not after a rejection", () => {
    expect(heldRuns([1_000, 0, 1_000, 0])).toEqual([1]);
    expect(heldRuns([1_000, 0, 1_000, 0], false)).toEqual([1, 3]);
  });
});

test.each([
  ["adoption", { adopting: true, rows: 4, DELETE: 3 }, { adopting: true, rows: 4, DELETE: 2 }],
  ["cutOff", { signs: signs({ cutOff: true }) }, {}],
  ["respeltKeys", { respelt: { pairs: 2, of: 3 } }, { respelt: { pairs: 2, of: 4 } }],
  ["respeltKeys", { respelt: { pairs: 2, of: 2 } }, { respelt: { pairs: 1, of: 1 } }],
])("the check %s holds %j, and names the exemption that lets it pass", (check, failing, passing) => {
  expect(judged(failing).reasons).toEqual([expect.stringContaining(`add ${check} to gate.exemptChecks`)]);
  expect(judged({ ...failing, gate: { exemptChecks: [check] } }).reasons).toEqual([]);
  expect(judged(passing).reasons).toEqual([]);
});

function seenIn(changes, fileEnd = undefined) {
  const { signs, watch } = watchChanges(fileEnd);
  for (const change of changes) watch(change);
  return signs;
}

test("an update to NULL or to empty text clears a column", () => {
  const changes = [update({ a: ["x", null], b: ["x", ""], c: ["x", "y"], d: ["", null] })];
  expect([...seenIn(changes).cleared]).toEqual(["a", "b"]);
});

test.each([
  ["1234567890123456", "1.23457E+15", 1],
  ["1234567890123456", "1,23E+15", 1],
  ["1234567890123456", "1234567890123450", 1],
  ["1234567890123456", "6543210987654321", 0],
  ["1234567890123459", "1234567890123460", 0],
  ["12345678901", "1.23E+10", 0],
])("%s becoming %s gives %i holds for lost digits", (before, after, holds) => {
  const plan = { UPDATE: 1, signs: seenIn([update({ card: [before, after] })]) };
  expect(judged(plan).reasons).toHaveLength(holds);
  expect(judged({ ...plan, gate: { exemptColumns: ["card"] } }).reasons).toEqual([]);
});

test.each([
  [["007", "1", "Café", "1234567890123456"], ["7", "1.0", "CAFE", "1.23457E+15"], 4],
  [["7"], ["07", "007"], 1],
  [["10", "ab"], ["1", "100", "abc"], 0],
])("of the deleted keys %j, the added %j respell %i", (deleted, added, pairs) => {
  const counter = respellingCounter(deleted);
  for (const key of added) counter.add(key);
  expect(counter.count()).toBe(pairs);
});

describe("a file that has lost its final line end", () => {
  test.each([
    ["its last row is gone", { kind: "DELETE", key: "9", fields: [] }, true],
    ["its last cell is shorter", update({ city: ["Lisbon", "Lis"] }, "8"), true],
    ["its last cell is another", update({ city: ["Lisbon", "Porto"] }, "8"), false],
    ["an earlier row is gone", { kind: "DELETE", key: "1", fields: [] }, false],
    ["an earlier cell is shorter", update({ city: ["Lisbon", "Lis"] }, "1"), false],
  ])("given that %s", (_, change, cutOff) => {
    expect(seenIn([change], { was: "9", is: "8" }).cutOff).toBe(cutOff);
    expect(seenIn([change]).cutOff).toBe(false);
  });

  test("is noticed among several, unless it is new or never had one", () => {
    const lost = (partsEndLine) => partLostLineEnd({ partsEndLine: { a: true, b: false } }, { partsEndLine });
    expect([lost({ a: false }), lost({ a: true, b: false, c: false })]).toEqual([true, false]);
  });
});
