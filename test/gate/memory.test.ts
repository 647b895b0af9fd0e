import { expect, test } from "vitest";
import { afterDecision, NO_MEMORY } from "../../src/gate/index.js";
import { judged } from "./given.js";

const HOUR = 3_600_000;

/** A pipeline whose every unheld plan is delivered. `run` gives the reasons of a hold. */
function table(rows, gate = {}) {
  const state = { rows, memory: NO_MEMORY, now: 0 };
  state.run = ({ ADD = 0, UPDATE = 0, DELETE = 0, source = {}, hoursLater = 0 }) => {
    state.now += hoursLater * HOUR;
    const { rows, now } = state;
    const { reasons, memory } = judged({ rows, ADD, UPDATE, DELETE, source, gate, now, memory: state.memory });
    state.memory = memory;
    if (reasons.length === 0) state.rows += ADD - DELETE;
    return reasons;
  };
  return state;
}

function runsUntilHeld(state, step, most) {
  for (let runs = 1; runs <= most; runs++) if (state.run(step(state.rows)).length > 0) return runs;
}

test("a loss counts for 24 hours, however many deliveries it takes, in little memory", () => {
  const state = table(1_000);
  expect(runsUntilHeld(state, () => ({ DELETE: 1, hoursLater: 0.05 }), 900)).toBe(251);
  expect(state.memory.samples.length).toBeLessThan(35);
});

test("a loss counts for 10 deliveries, however far apart, and no longer", () => {
  const weekly = (share) => (rows) => ({ DELETE: Math.round(rows * share), hoursLater: 168 });
  expect(runsUntilHeld(table(10_000), weekly(0.03), 40)).toBe(10);
  expect(runsUntilHeld(table(10_000), weekly(0.02), 40)).toBeUndefined();
});

test("runs without changes don't wear a loss away", () => {
  const state = table(1_000);
  for (const DELETE of [90, 80, 70]) state.run({ DELETE });
  for (let days = 0; days < 20; days++) state.run({ hoursLater: 24 });
  expect(state.run({ DELETE: 60 })).toEqual([expect.stringContaining("to 700 rows from a recent 1,000")]);
});

test.each([
  ["approving its deletes starts the count again", { approved: true, deletes: true }, 0],
  ["rejecting them doesn't", { approved: false, deletes: true }, 1],
  ["nor does approving other changes", { approved: true, deletes: false }, 1],
])("given a loss in steps, %s", (_, decision, holds) => {
  const state = table(1_000);
  for (const DELETE of [90, 80, 70]) state.run({ DELETE });
  state.memory = afterDecision(state.memory, { ...decision, columns: [], source: undefined });
  expect(state.run({ DELETE: 60 })).toHaveLength(holds);
});

test("steady churn is no loss", () => {
  expect(runsUntilHeld(table(1_000), () => ({ ADD: 90, DELETE: 90 }), 30)).toBeUndefined();
});

test("an older source is held until it has caught up or a person has approved it", () => {
  const at = (order, lineage = "a") => ({ UPDATE: 1, source: { position: { lineage, order } } });
  const older = [expect.stringMatching(/source is older.*add olderSource to gate.exemptChecks/)];
  const state = table(100);
  expect([state.run(at("100")), state.run(at("100"))]).toEqual([[], []]);
  expect(state.run({ ...at("90"), UPDATE: 0 })).toEqual([]);
  expect([state.run(at("9")), state.run(at("95"))]).toEqual([older, older]);
  expect([state.run(at("101")), state.run(at("5", "b")), state.run(at("4", "b"))]).toEqual([[], [], older]);
  state.memory = afterDecision(state.memory, {
    approved: true,
    deletes: false,
    columns: [],
    source: at("4", "b").source,
  });
  expect(state.run(at("4", "b"))).toEqual([]);
  const exempt = table(100, { exemptChecks: ["olderSource"] });
  expect([exempt.run(at("2")), exempt.run(at("1"))]).toEqual([[], []]);
});
