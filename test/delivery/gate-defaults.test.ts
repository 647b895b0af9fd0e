import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { verify } from "../../src/audit/index.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { SOAK } from "../support/soak.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(async () => {
  expect((await verify(project.store)).problems).toEqual([]);
  await project.close();
});

const create = (settings) => createPipeline(project, { to: "json", ...settings });
const heldFor = (pattern) => ({ status: "HELD", reasons: [expect.stringMatching(pattern)] });
const PASSED = { status: "SUCCEEDED" };

async function statuses(p, tables) {
  const all = [];
  for (const rows of tables) all.push((await p.sync(rows)).status[0]);
  return all.join("");
}

describe("a table that shrinks", () => {
  const sizes = (...counts) => counts.map((count) => numbered(count));

  test("by 9% a run is held past 25%, counted since a person approved", async () => {
    const p = await create();
    expect(await statuses(p, sizes(200, 182, 166, 152))).toBe("SSSS");
    const held = await p.sync(numbered(139));
    expect(held).toMatchObject(heldFor(/would shrink to 139 rows from a recent 200 \(limit 25%; gate.maxDeletes/));
    await p.approve(held);
    expect(await statuses(p, sizes(127, 116, 106, 97))).toBe("SSSH");
  });

  test("by more than half is held from 3 deletes on, at once or in steps", async () => {
    expect(await statuses(await create(), sizes(3, 1))).toBe("SS");
    expect(await statuses(await create(), sizes(6, 3))).toBe("SS");
    expect(await statuses(await create(), sizes(8, 6, 4, 3))).toBe("SSSH");
    const p = await create();
    await p.sync(numbered(5));
    expect(await p.sync(numbered(2))).toMatchObject(
      heldFor(/^3 of 5 rows would be deleted \(limit 50%; gate.maxDeletes/),
    );
  });

  test("has only the limit that is configured, if one is", async () => {
    expect(await statuses(await create({ gate: { maxDeletes: 20 } }), sizes(60, 40, 20, 2))).toBe("SSSS");
  });
});

describe("a column that empties", () => {
  const filled = (count, of = 40, blank = null) => numbered(of, (id) => ({ mail: id <= count ? "m" : blank }));
  const emptied = (left) =>
    heldFor(new RegExp(`"mail" had values in \\d+ rows and now has ${left} .*gate.exemptColumns`));

  test.each([
    ["in two runs", [filled(40), filled(24)], filled(8), 8],
    ["but for one value", [filled(40)], filled(1), 1],
    ["into empty text", [filled(40)], filled(0, 40, ""), "none"],
    ["into spaces", [filled(40)], filled(2, 40, " \u00a0"), 2],
    ["when it was sparse, by nine tenths", [filled(20, 90), filled(3, 90)], filled(2, 90), 2],
  ])("%s is held", async (_how, before, last, left) => {
    const p = await create();
    expect(await statuses(p, before)).toMatch(/^S+$/);
    expect(await p.sync(last)).toMatchObject(emptied(left));
    expect(await p.sync()).toMatchObject(emptied(left));
    expect(await p.sync(before[0])).toMatchObject(PASSED);
  });

  test("isn't held below 10 values, when the table only grows, or when it is exempt", async () => {
    expect(await statuses(await create(), [filled(9, 9), filled(0, 9)])).toBe("SS");
    expect(await statuses(await create(), [filled(12, 12), filled(11, 90)])).toBe("SS");
    expect(await statuses(await create({ gate: { exemptColumns: ["mail"] } }), [filled(40), filled(0)])).toBe("SS");
  });

  test("and fills all day is held once at most, unless the hold was rejected", async () => {
    const day = [filled(30), filled(0), filled(35), filled(2), filled(30), filled(0)];
    const [approved, rejected] = [await create(), await create()];
    for (const p of [approved, rejected]) await p.sync(filled(30));
    await approved.approve(await approved.sync(filled(0)));
    expect(await statuses(approved, day)).toBe("SSSSSS");
    await rejected.reject(await rejected.sync(filled(0)));
    expect(await statuses(rejected, [filled(31), filled(0)])).toBe("SH");
    expect(await statuses(await create(), [filled(0), filled(15), filled(0), filled(18), filled(1)])).toBe("SSSSS");
  });

  test("is judged by values that aren't blank", async () => {
    const tables = [filled(0, 40, ""), filled(0, 40, ""), filled(30, 40, ""), filled(1, 40, "")];
    expect(await statuses(await create(), tables)).toBe("SSSH");
  });
});

describe("what a spreadsheet spoils", () => {
  const TEXT = { columns: { id: "text", card: "text" } };
  const keyed = (ids) => [...ids, ..."abcde"].map((id) => ({ id, card: "" }));

  test.each([
    [
      ["1", "2"],
      ["1.0", "2.0"],
    ],
    [
      ["007", "0042"],
      ["7", "42"],
    ],
    [
      ["SKU-01", "SKU-02"],
      ["sku-01", "sku-02"],
    ],
    [
      ["1234567890123456", "2234567890123456"],
      ["1.23457E+15", "2,23457E+15"],
    ],
    [
      ["1234567890123456", "2234567890123456"],
      ["1234567890123450", "2234567890123450"],
    ],
  ])("keys %j that become %j are held", async (before, after) => {
    const p = await create(TEXT);
    await p.sync(keyed(before));
    expect(await p.sync(keyed(after))).toMatchObject(
      heldFor(/spelt differently.*add respeltKeys to gate.exemptChecks/),
    );
  });

  test.each([
    [
      ["007", "8"],
      ["7", "8"],
    ],
    [
      ["1.5", "-2"],
      ["15", "2"],
    ],
    [
      ["1234567890123456", "1234567890123457"],
      ["1234567890123458", "1234567890123459"],
    ],
  ])("keys %j that become %j pass", async (before, after) => {
    expect(await statuses(await create(TEXT), [keyed(before), keyed(after)])).toBe("SS");
  });

  test.each([
    ["4111111111111111", "4111111111111110", "H"],
    ["4111111111111111", "4.11111E+15", "H"],
    ["123456789012", "1.2E+11", "H"],
    ["123456789012", "123457000000", "H"],
    ["9007199254740993123", "9007199254740993000", "H"],
    ["4111111111111119", "4111111111111120", "S"],
    ["4111111111111111", "5500000000000000", "S"],
    ["1234567", "1234570", "S"],
  ])("%s that becomes %s ends with %s", async (before, after, status) => {
    const p = await create(TEXT);
    await p.sync([{ id: "a", card: before }]);
    const report = await p.sync([{ id: "a", card: after }]);
    expect(report).toMatchObject(
      status === "S" ? PASSED : heldFor(/"card" would lose the last digits.*gate.exemptColumns/),
    );
  });
});

describe("a file that loses its final line end", () => {
  const WHOLE = "id,name\n1,ash\n2,elm\n3,birch\n";

  test.each([
    ["with its last row", "id,name\n1,ash\n2,elm", "HELD"],
    ["with the end of its last cell", "id,name\n1,ash\n2,elm\n3,bir", "HELD"],
    ["with its last cell", "id,name\n1,ash\n2,elm\n3,", "HELD"],
    ["and nothing else", "id,name\n1,ash\n2,elm\n3,birch", "SUCCEEDED"],
    ["in an edit of other rows", "id,name\n1,oak\n3,birch\n4,yew", "SUCCEEDED"],
    ["in an edit of its last cell", "id,name\n1,ash\n2,elm\n3,larch", "SUCCEEDED"],
  ])("%s", async (_how, text, status) => {
    const p = await create({ from: "csv" });
    await p.sync(WHOLE);
    expect(await p.sync(text)).toMatchObject(status === "HELD" ? heldFor(/cut off.*add cutOff to/) : PASSED);
    expect(await p.sync(WHOLE)).toMatchObject(PASSED);
  });

  test("is no news where the file never has one", async () => {
    expect(await statuses(await create({ from: "csv" }), [WHOLE.trim(), "id,name\n1,ash\n2,elm"])).toBe("SS");
  });
});

describe("a pipeline without a destination", () => {
  const documents = async (p, report) => (await p.documents(report)).map((document) => document.stats);

  test("has its documents wait for a gate that it sets, and its history doesn't", async () => {
    const p = await createPipeline(project, { gate: { maxDeletes: 1 } });
    expect(await documents(p, await p.sync(numbered(5)))).toEqual([stats(5, 0, 0)]);
    const held = await p.sync(numbered(2));
    expect([held.status, await documents(p, held), await p.stats(2)]).toEqual(["HELD", [], stats(0, 0, 3)]);
    await p.reject(held, { only: { keys: ["3"] } });
    expect(await p.documents(await p.approve(held))).toMatchObject([{ deletes: [{ id: 4 }, { id: 5 }] }]);
    const next = await p.sync([...numbered(2), { id: 9 }]);
    expect([next.withheld, await documents(p, next)]).toEqual([1, [stats(1, 0, 0)]]);
  });

  test("gives each change once as its gate comes and goes, and losing the gate releases nothing", async () => {
    const p = await createPipeline(project);
    await p.sync(numbered(30));
    expect(await documents(p, await p.sync(numbered(12)))).toEqual([stats(0, 0, 18)]);
    await p.configure({ gate: {} });
    expect(await documents(p, await p.sync(numbered(13)))).toEqual([stats(1, 0, 0)]);
    expect(await p.sync(numbered(2))).toMatchObject({
      status: "HELD",
      reasons: ["11 of 13 rows would be deleted (limit 10%)"],
    });
    await p.configure();
    expect(await documents(p, await p.approve(await p.sync()))).toEqual([stats(0, 0, 11)]);
    expect(await documents(p, await p.sync([]))).toEqual([stats(0, 0, 2)]);
    await p.configure({ gate: {} });
    expect(await documents(p, await p.sync(numbered(1)))).toEqual([stats(1, 0, 0)]);
  });
});

test.each([8, 600])("many runs of growth, churn and status changes on %i rows give no hold", async (size) => {
  let state = size;
  const random = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  let lastId = 0;
  const order = () => ({ id: ++lastId, status: "new", shipped: null, lockedAt: null, at: 1_767_000_000_000 + lastId });
  const advance = (row, run) => ({
    ...row,
    ...(random() < 0.1 && { status: "shipped", shipped: "2026-01-05", at: row.at + Math.ceil(random() * 1e6) }),
    lockedAt: run % 4 === 1 && random() < 0.2 ? "now" : null,
  });
  const p = await create();
  let rows = Array.from({ length: size }, order);
  for (let run = 0; run < (SOAK ? 100 : 20); run++) {
    expect(await p.sync(rows), `run ${run}`).toMatchObject(PASSED);
    const gone = Math.floor(random() * Math.max(3, size * 0.08));
    const added = Array.from({ length: gone + Math.round(random() * 0.6) }, order);
    rows = [...rows.slice(gone).map((row) => advance(row, run)), ...added];
  }
});
