import { describe, expect, test } from "vitest";
import { judgeChange, looksAtFields, succeeding } from "../../src/gate/index.js";
import { policy, threshold, update } from "./given.js";

const ADD = { kind: "ADD", fields: [{ column: "price", type: "decimal", before: null, after: "5" }] };
const DELETE = { kind: "DELETE", fields: [{ column: "price", type: "decimal", before: "5", after: null }] };
const price = (before, after) => update({ price: [before, after, "decimal"] });
const rule = (action, conditions = {}) => ({ name: action, action, ...conditions });
const under = (rules, change, mode = "auto") => judgeChange(policy({ rules, mode }), change);

describe("without rules", () => {
  test.each([
    ["an add", ADD, "LOW", []],
    ["a delete", DELETE, "MEDIUM", ["The row would be deleted"]],
    ["a move of half", price("10", "15"), "LOW", []],
    ["a move of more", price("10", "4.99"), "MEDIUM", ["price changed by more than 50%"]],
    ["a number that is filled in", price(null, "10"), "LOW", []],
    ["digits in text", update({ zip: ["10", "99"] }), "LOW", []],
  ])("%s is approved, with its own risk", (_, change, risk, reasons) => {
    expect(under([], change)).toEqual({ state: "APPROVED", risk, rule: null, reasons });
  });
});

describe("a rule that holds", () => {
  const both = update({ name: ["a", "b"], seen: ["1", "2"] });
  const moves = (by, columns = undefined) => ({ changedByMoreThan: threshold(by), columns });

  test.each([
    [{}, ADD, "the row would be added"],
    [{ kinds: ["DELETE"] }, DELETE, "the row would be deleted"],
    [{ columns: ["seen", "other"] }, both, "seen changed"],
    [{ columns: ["price"] }, DELETE, "the row would be deleted"],
    [{ onlyColumns: ["name", "seen"] }, both, "only name or seen changed"],
    [moves("10%"), price("-100", "-110.01"), "price changed by more than 10%"],
    [moves("10%"), price("0", "0.001"), "price changed by more than 10%"],
    [moves(1), price("9007199254740992", "9007199254740993.5"), "price changed by more than 1"],
    [moves(1_000), price("1", null), "price changed by more than 1000"],
    [moves(5, ["n"]), update({ n: ["1", " 7 "] }), "n changed by more than 5"],
    [moves(5, ["n"]), update({ n: ["1", "n/a"] }), "n changed by more than 5"],
  ])("given %j, catches %j", (conditions, change, seen) => {
    const reasons = [`Rule "hold" holds it: ${seen}`];
    expect(under([rule("hold", conditions)], change)).toEqual({ state: "HELD", risk: "HIGH", rule: "hold", reasons });
  });

  test.each([
    [{ kinds: ["DELETE"] }, ADD],
    [{ columns: ["other"] }, both],
    [{ onlyColumns: ["seen"] }, both],
    [{ kinds: ["ADD"], columns: ["seen"] }, both],
    [moves("10%"), price("100", "110")],
    // In floating point, this move is more than 0.3.
    [moves("0.3"), price("0.1", "0.4")],
    [moves(1), ADD],
    [moves(1), update({ zip: ["10", "99"] })],
    [moves(1, ["other"]), price("1", "100")],
    [moves(1, ["n"]), update({ n: ["one", "many"] })],
  ])("given %j, lets %j pass", (conditions, change) => {
    expect(under([rule("hold", conditions)], change)).toMatchObject({ state: "APPROVED", rule: null });
  });
});

test("the first rule that matches decides, and an approval keeps the change's risk", () => {
  const rules = [rule("approve", { kinds: ["DELETE"] }), rule("hold")];
  expect(under(rules, DELETE)).toMatchObject({ state: "APPROVED", rule: "approve", risk: "MEDIUM" });
  expect(under(rules, ADD)).toMatchObject({ state: "HELD", rule: "hold" });
  expect(under(rules.toReversed(), DELETE)).toMatchObject({ state: "HELD", rule: "hold" });
});

test("a manual gate holds what no rule approves, and one that is off heeds no rule", () => {
  const rules = [rule("approve", { kinds: ["ADD"] })];
  expect(under(rules, ADD, "manual").state).toBe("APPROVED");
  const reasons = ["The gate is manual, and no rule approves it", "The row would be deleted"];
  expect(under(rules, DELETE, "manual")).toEqual({ state: "HELD", risk: "MEDIUM", rule: null, reasons });
  expect(under([rule("hold")], DELETE, "off")).toMatchObject({ state: "APPROVED", rule: null });
});

test("fields are needed only for the kinds of change whose rules name columns", () => {
  const needed = (...rules) => ["ADD", "DELETE"].filter((kind) => looksAtFields(policy({ rules }), kind));
  expect(needed(rule("hold", { kinds: ["DELETE"] }))).toEqual([]);
  expect(needed(rule("hold", { kinds: ["DELETE"], columns: ["a"] }))).toEqual(["DELETE"]);
  expect(needed(rule("hold"), rule("approve", { onlyColumns: ["a"] }))).toEqual(["ADD", "DELETE"]);
});

describe("a row that changes again before its earlier change is delivered", () => {
  const earlier = (state, risk = "HIGH") => ({ state, risk, rule: "prices", reasons: ["earlier"] });

  test.each([
    ["HELD", "nobody has released it"],
    ["WITHHELD", "was rejected"],
    ["APPROVED", "changed again before it was delivered"],
  ])("given %s, is held although a rule approves the new value", (state, why) => {
    expect(succeeding(earlier(state), under([rule("approve")], ADD))).toEqual({
      state: "HELD",
      risk: "HIGH",
      rule: "prices",
      reasons: [expect.stringContaining(why)],
    });
  });

  test("has the higher of the two risks", () => {
    expect(succeeding(earlier("HELD", "LOW"), under([], DELETE)).risk).toBe("MEDIUM");
  });

  test("keeps its own reason if it is held anyway", () => {
    const held = under([rule("hold")], ADD);
    expect(succeeding(earlier("WITHHELD"), held)).toEqual(held);
  });
});
