import fc from "fast-check";
import { expect, test } from "vitest";
import { IdSet } from "../../src/base/index.js";
import { decodeManifest } from "../../src/history/index.js";
import { encodeManifest } from "../../src/history/manifests.js";

const start = fc.oneof(fc.integer({ min: 1, max: 200 }), fc.integer({ min: 1, max: 2 ** 48 }));
const ids = fc
  .array(fc.tuple(start, fc.integer({ min: 1, max: 70 })))
  .map((runs) => runs.flatMap(([first, length]) => Array.from({ length }, (_, at) => first + at)));

test("a manifest gives back any list of ids", () => {
  fc.assert(
    fc.property(ids, (list) => {
      expect(decodeManifest(encodeManifest(list))).toEqual(list);
    }),
    { seed: 1 },
  );
});

test("a manifest's bytes are part of the stored format", () => {
  expect(encodeManifest([1, 2, 3, 1000, 5, 6]).toString("hex")).toBe("0903a03e2b02");
});

test("an id set holds what a Set holds, and lists it in order", () => {
  fc.assert(
    fc.property(ids, ids, (added, removed) => {
      const [set, model] = [new IdSet(), new Set(added)];
      for (const id of added) set.add(id);
      for (const id of removed) expect([set.has(id), set.delete(id)]).toEqual([model.has(id), model.delete(id)]);
      expect([...set.batches(7)].flat()).toEqual([...model].sort((a, b) => a - b));
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("a run of ids is added whole, across words, pages and 32 bits", () => {
  const first = fc.tuple(fc.constantFrom(40, 65_536, 2 ** 31, 2 ** 32, 2 ** 48), fc.integer({ min: -39, max: 39 }));
  const runs = fc.array(fc.tuple(first, fc.oneof(fc.nat(70), fc.constantFrom(31, 32, 33, 64))));
  fc.assert(
    fc.property(runs, (added) => {
      const [set, model] = [new IdSet(), new Set()];
      for (const [[edge, offset], length] of added) {
        set.add(edge + offset, length);
        for (let at = 0; at < length; at++) model.add(edge + offset + at);
      }
      expect([...set.batches(50)].flat()).toEqual([...model].sort((a, b) => a - b));
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("deleting many ids passes over 0, and notices one that comes twice", () => {
  const set = new IdSet();
  set.add(1, 200_000);
  expect(set.deleteAll(Float64Array.of(0, 1, 0, 200_000))).toBe(true);
  expect([...set.batches(200_000)].map((ids) => [ids.length, ids[0], ids.at(-1)])).toEqual([[199_998, 2, 199_999]]);
  expect(set.deleteAll(Float64Array.of(5, 70_000, 5))).toBe(false);
});
