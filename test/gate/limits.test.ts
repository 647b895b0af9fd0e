import { describe, expect, test } from "vitest";
import { coveredBy } from "../../src/gate/index.js";
import { judged, signs, tally, threshold } from "./given.js";

const limit = (setting, value) => ({ gate: { [setting]: threshold(value) } });

// Each plan passes, and is held with one change more.
test.each([
  ["DELETE", 100, {}, "101 of 1,000 rows would be deleted (limit 10%)"],
  ["DELETE", 9, { rows: 40 }, "10 of 40 rows would be deleted (limit 10%)"],
  ["DELETE", 4, { rows: 8 }, "5 of 8 rows would be deleted (limit 50%; gate.maxDeletes sets another)"],
  ["DELETE", 2, { rows: 3, ADD: 1 }, "3 of 3 rows would be deleted (limit 50%; gate.maxDeletes sets another)"],
  ["UPDATE", 500, {}, "501 of 1,000 rows would be updated (limit 50%)"],
  ["UPDATE", 99, { rows: 100 }, "100 of 100 rows would be updated (limit 50%)"],
  ["DELETE", 0, limit("maxDeletes", 0), "1 of 1,000 rows would be deleted (limit 0)"],
  ["DELETE", 900, limit("maxDeletes", "90%"), "901 of 1,000 rows would be deleted (limit 90%)"],
  ["UPDATE", 5, limit("maxUpdates", "0.5%"), "6 of 1,000 rows would be updated (limit 0.5%)"],
  ["ADD", 20, limit("maxInserts", 20), "21 rows would be added to 1,000 (limit 20)"],
])("%s passes up to %i, given %j", (kind, most, given, reason) => {
  expect(judged({ ...given, [kind]: most })).toMatchObject({ reasons: [], trusted: true });
  expect(judged({ ...given, [kind]: most + 1 })).toMatchObject({ reasons: [reason], trusted: false });
});

test("adds have no limit of their own", () => {
  expect(judged({ rows: 1, ADD: 1_000_000 }).reasons).toEqual([]);
});

test("an empty source is held whatever the limit, unless there is nothing to delete", () => {
  const reasons = ["The source is empty, and the destination has 1 row"];
  expect(judged({ rows: 1, DELETE: 1, ...limit("maxDeletes", "100%") }).reasons).toEqual(reasons);
  expect(judged({ rows: 0 })).toMatchObject({ reasons: [], trusted: false });
});

test("a gate that is off holds no plan", () => {
  expect(judged({ DELETE: 1_000, signs: signs({ cutOff: true }), gate: { mode: "off" } }).reasons).toEqual([]);
});

describe("a limit that trips", () => {
  const reason = "200 of 1,000 rows would be deleted (limit 10%)";
  const beside = (other) => judged({ tallies: [tally("DELETE", 200), other] }).tallies;

  test("holds every change, and makes those of its kind high risks", () => {
    expect(beside(tally("ADD", 1, { rule: "adds", reasons: ["approved by a rule"] }))).toEqual([
      tally("DELETE", 200, { state: "HELD", risk: "HIGH", reasons: [reason] }),
      tally("ADD", 1, { state: "HELD", reasons: [reason] }),
    ]);
  });

  test("keeps the rule and the reason of a change that was held already", () => {
    const held = tally("UPDATE", 1, { state: "HELD", risk: "HIGH", rule: "prices", reasons: ["its own"] });
    expect(beside(held)[1]).toEqual({ ...held, reasons: [reason, "its own"] });
  });

  test.each(["APPROVED", "WITHHELD"])("neither counts nor holds what a person has left %s", (state) => {
    const decided = tally("DELETE", 500, { state, byPerson: true });
    expect(beside(decided)).toMatchObject([{ reasons: [reason] }, decided]);
    expect(judged({ tallies: [decided] }).reasons).toEqual([]);
  });
});

describe("side effects through foreign keys", () => {
  const lines = (rows, action = "deleted") => ({ table: "lines", action, rows });

  test("hold the plan", () => {
    const { reasons, tallies } = judged({ tallies: [tally("DELETE", 1)], cascades: [lines(3)] });
    expect(reasons).toEqual([expect.stringMatching(/3 rows of lines would be deleted too.*cascades/)]);
    expect(tallies).toMatchObject([{ state: "HELD", risk: "HIGH" }]);
  });

  test("are covered by approvals for as many rows, of the same table and action", () => {
    const approved = [lines(2), lines(3)];
    const effects = [lines(5), lines(6), lines(1, "changed"), { ...lines(1), table: "notes" }];
    expect(effects.map((effect) => coveredBy(approved, [effect]))).toEqual([true, false, false, false]);
  });
});
