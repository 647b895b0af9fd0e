import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { createCounter } from "../../src/base/index.js";

test.each([
  ["in memory", undefined],
  ["in files", 4_096],
])("a counter counts as a map does, %s", (_where, mostInMemory) => {
  const counter = createCounter(mostInMemory);
  const model = new Map();
  const wrong = [];
  for (let step = 0; step < 40_000; step++) {
    const value = String((step * step + step * 7) % 30_011);
    model.set(value, (model.get(value) ?? 0) + 1);
    if (counter.count(hash("sha256", value, "buffer")) !== model.get(value)) wrong.push(step);
  }
  counter.close();
  expect(model.size).toBeGreaterThan(15_000);
  expect(wrong).toEqual([]);
});

test("hashes that want the same slot are told apart", () => {
  const counter = createCounter();
  const hashes = Array.from({ length: 100 }, (_, at) => Buffer.alloc(18).fill(at, 11, 12));
  expect([...hashes, ...hashes].map(counter.count)).toEqual([...Array(100).fill(1), ...Array(100).fill(2)]);
  counter.close();
});
