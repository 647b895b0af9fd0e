import fc from "fast-check";
import { expect, test } from "vitest";
import { IdSet } from "../../src/log/id-set.js";
import { decodeManifest, encodeManifest } from "../../src/log/manifests.js";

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
