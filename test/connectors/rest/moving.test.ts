import fc from "fast-check";
import { expect, test } from "vitest";
import { inData, items, readWithFacts, slice, startApi } from "./api.js";

const WAYS = {
  page: { type: "page" },
  offset: { type: "offset" },
  link: { nextPath: "link" },
  cursor: { cursorPath: "at" },
};

/** `list.change` runs before each answer. Links and cursors are offsets in disguise. */
function movingApi(list) {
  return startApi(({ query }, _response, number) => {
    list.change(number);
    const from = Number(query.page * 5 || query.offset || query.skip || atob(query.cursor ?? "").slice(7));
    const next = from + 5 < list.rows.length ? from + 5 : null;
    const data = list.rows.slice(from, from + 5).map((row) => ({ readAt: number, ...row }));
    const total = list.total && { [list.total]: list.rows.length };
    return { data, link: next && `?skip=${next}`, at: next && btoa(`offset:${next}`), ...total };
  });
}

async function read(api, way, options = {}, paging = {}) {
  const { rows, mayMiss } = await readWithFacts(api, inData({ ...WAYS[way], pageSize: 5, ...paging }), {}, options);
  return { ids: rows.map(({ id }) => Number(id)), mayMiss };
}

test.each(Object.keys(WAYS))("a row that paging by %s skips is found by the confirming read", async (way) => {
  const list = { rows: items(0, 22), change: (number) => number > 1 && list.rows.shift() };
  const api = await movingApi(list);
  const first = await read(api, way);
  expect(first.mayMiss).toBe(true);
  expect(first.ids).not.toContain(5);
  list.rows = items(0, 22);
  api.requests.length = 0;
  expect((await read(api, way, { confirming: true })).ids).toEqual(
    expect.arrayContaining(list.rows.map(({ id }) => id)),
  );
});

test("while rows are steadily removed or added, each row that stays is read exactly once", async () => {
  const list = { rows: [], change() {}, total: undefined };
  const api = await movingApi(list);
  const histories = fc.record({
    way: fc.constantFrom(...Object.keys(WAYS)),
    total: fc.constantFrom(undefined, "total", "stated"),
    size: fc.integer({ min: 12, max: 30 }),
    step: fc.constantFrom(-2, -1, 1, 2),
    places: fc.array(fc.nat(30), { minLength: 1, maxLength: 4 }),
  });
  await fc.assert(
    fc.asyncProperty(histories, async ({ way, total, size, step, places }) => {
      function change(number) {
        const at = places[number % places.length] % list.rows.length;
        if (step > 0) list.rows.splice(at, 0, ...items(size + number * step, size + (number + 1) * step));
        else if (list.rows.length > 4) list.rows.splice(at, -step);
      }
      Object.assign(list, { rows: items(0, size), total, change });
      api.requests.length = 0;
      // A stated total shows the change, so then the first read mends itself.
      const { ids } = await read(api, way, { confirming: !total }, total === "stated" ? { totalQuery: total } : {});
      expect(new Set(ids).size).toBe(ids.length);
      expect(ids).toEqual(expect.arrayContaining(list.rows.map(({ id }) => id).filter((id) => id < size)));
    }),
    { seed: 14, numRuns: 60 },
  );
});

test("rows that repeat in a list that stands still are left for the key's check", async () => {
  const list = { rows: [...items(0, 5), ...items(4, 7)], change() {} };
  expect((await read(await movingApi(list), "page")).ids).toEqual([0, 1, 2, 3, 4, 4, 5, 6]);
});

test("so are those of a list that comes in another order each time", async () => {
  const list = { rows: items(0, 10), change: () => list.rows.reverse() };
  expect((await read(await movingApi(list), "page")).ids).toEqual([9, 8, 7, 6, 5, 5, 6, 7, 8, 9]);
});

test("rows that share a key, which a transformer may sort out, aren't taken for each other", async () => {
  const rows = items(0, 12).map(({ id }) => ({ id, group: Math.floor(id / 3), readAt: 0 }));
  const list = { rows, change: (number) => number === 2 && rows.shift(), total: "total" };
  expect((await read(await movingApi(list), "page", { key: ["group"] })).ids).toHaveLength(12);
});

test.each([
  ["one answer", {}, () => ({ data: items(0, 3) })],
  [
    "one page that holds the total",
    { type: "page" },
    ({ page }) => ({ data: slice(page * 10, 10, 3), page: { count: 3 } }),
  ],
  [
    "a cursor that is no count",
    { cursorPath: "at" },
    ({ cursor }) => (cursor ? { data: items(3, 5) } : { data: items(0, 3), at: "k-907" }),
  ],
])("%s can't skip a row, and needs no confirming", async (_name, paging, respond) => {
  const api = await startApi(({ query }) => respond(query));
  expect((await readWithFacts(api, inData(paging))).mayMiss).toBe(false);
});
