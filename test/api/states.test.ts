import { beforeAll, expect, test } from "vitest";
import { ExactNumber } from "../../src/rows/index.js";
import { createPipeline } from "../support/pipeline.js";
import { allPages, servedProject } from "./helpers.js";

const shared = servedProject({ embedded: true });
const BIG = "9007199254740993";
const first = [
  { id: 3, country: "Brazil", total: "999.99", ref: BIG },
  { id: 1, country: "=1+1", total: "-5.00", ref: "9007199254740992" },
  { id: 2, country: "Brazil", total: "20.00", ref: null },
];
const second = [
  { ...first[0], total: "1000.01" },
  first[2],
  { id: 4, country: "Peru, Lima", total: "2000.00", ref: null },
];

let pipeline;
beforeAll(async () => {
  pipeline = await createPipeline(shared.project, {
    key: "id",
    to: "json",
    columns: { total: "decimal", ref: "integer" },
    staging: { retention: 1 },
    gate: { rules: [{ name: "updates", action: "hold", kinds: ["UPDATE"] }] },
  });
  for (const rows of [first, second, second]) await pipeline.sync(rows);
});

const of = (fields, variables = "") => `query ${variables} { pipeline(name: "${pipeline.name}") { ${fields} } }`;
const ids = ({ nodes }) => nodes.map(({ key }) => key.id);

test("a purged snapshot is read, filtered, counted and paged", async () => {
  const server = await shared.serve([pipeline]);
  const { pipeline: answer } = await server.data(
    of(
      `snapshot(number: 1) { number }
       changedSnapshots { nodes { number retained rows { nodes { key } } } }
       now: state { snapshotNumber rows { nodes { key } } }
       state(at: 1) {
         row(key: 1) { data }
         literal: rows(where: {column: "ref", eq: ${BIG}}) { nodes { key } }
         rows(where: $where) { nodes { key } }
         rowCount(where: {column: "country", contains: "BRA", not: {column: "ref", isNull: true}})
       }`,
      "($where: RowFilter)",
    ),
    { where: { column: "ref", lt: new ExactNumber(BIG) } },
  );
  expect(answer).toMatchObject({ snapshot: null, state: { row: { data: first[1] }, rowCount: 1 } });
  expect([answer.state.literal, answer.state.rows, answer.now.rows].map(ids)).toEqual([[3], [1], [3, 2, 4]]);
  expect(answer.changedSnapshots.nodes.map(({ number, retained, rows }) => [number, retained, ids(rows)])).toEqual([
    [2, false, [2, 3, 4]],
    [1, false, [1, 2, 3]],
  ]);
  for (const side of ["SOURCE", "DESTINATION"]) {
    const page = of(
      `state(at: 2, side: ${side}) { rows(first: 1, after: $after) { nodes { key } pageInfo { hasNextPage endCursor } } }`,
      "($after: String)",
    );
    expect(ids(await allPages(server, page, (data) => data.pipeline.state.rows))).toEqual([2, 3, 4]);
  }
});

test("both sides are compared, and states and comparisons stream as CSV", async () => {
  const server = await shared.serve([pipeline]);
  const crossed =
    'changes(whereBefore: {column: "total", lte: 1000}, whereAfter: {column: "total", gt: 1000}) { nodes { key } }';
  const { pipeline: answer } = await server.data(
    of(`compare(from: 1, to: 3) { csvUrl ${crossed} }
        snapshot { diff { csvUrl } }
        state(side: DESTINATION) {
          csvUrl(where: {column: "country", eq: "Brazil"})
          compare(to: 1) { csvUrl stats { inserts updates deletes } ${crossed} }
        }`),
  );
  expect([ids(answer.compare.changes), ids(answer.state.compare.changes)]).toEqual([[3], []]);
  expect(answer.state.compare.stats).toEqual({ inserts: 1, updates: 0, deletes: 1 });
  const lines = async (url) =>
    (await (await server.get(url)).text()).replaceAll(`${pipeline.name},`, "").trimEnd().split("\n");
  expect(await lines(answer.state.csvUrl)).toEqual([
    "id,country,total,ref",
    "2,Brazil,20.00,",
    `3,Brazil,999.99,${BIG}`,
  ]);
  expect(await lines(answer.compare.csvUrl)).toEqual([
    "pipeline,change,key,column,before,after",
    "UPDATE,3,total,999.99,1000.01",
    "ADD,4,id,,4",
    'ADD,4,country,,"Peru, Lima"',
    "ADD,4,total,,2000.00",
    "DELETE,1,id,1,",
    "DELETE,1,country,'=1+1,",
    "DELETE,1,total,-5.00,",
    "DELETE,1,ref,9007199254740992,",
  ]);
  expect(await lines(`${answer.state.compare.csvUrl}&raw=true`)).toContain("ADD,1,country,,=1+1");
  expect(await lines(answer.snapshot.diff.csvUrl)).toHaveLength(1);
  const path = `/pipelines/${pipeline.name}/snapshots`;
  expect(await lines(`${path}/1.csv?where=${encodeURIComponent("total < 0")}`)).toHaveLength(2);
  const statuses = ["1.csv?where=nope=1", "1.csv?side=left", "2026-02-30.csv", "2001-01-01.csv", "close.csv"];
  expect(await Promise.all(statuses.map(async (end) => (await server.get(`${path}/${end}`)).status))).toEqual([
    400, 400, 400, 404, 404,
  ]);
});

test("a comparison's CSV takes the filters of its changes, and a table's refuses them", async () => {
  const server = await shared.serve([pipeline]);
  const { pipeline: answer } = await server.data(
    of(`compare(from: 1, to: 3) {
          kinds: csvUrl(kinds: [UPDATE, DELETE], column: "ref")
          none: csvUrl(kinds: [])
          value: csvUrl(whereAfter: {column: "country", startsWith: "Per"})
        }`),
  );
  const changed = async (url) => [...new Set((await (await server.get(url)).text()).match(/[A-Z]+,\d(?=,)/g))];
  expect(await Promise.all(Object.values(answer.compare).map(changed))).toEqual([["DELETE,1"], [], ["ADD,4"]]);
  const refused = ["compare/1/3.csv?kinds=MOVE", "compare/1/3.csv?whereAfter=nope=1", "compare/1/3.csv?where=id=1"];
  for (const end of [...refused, "snapshots/1.csv?kinds=ADD"])
    expect((await server.get(`/pipelines/${pipeline.name}/${end}`)).status, end).toBe(400);
});

test("startsWith minds the case, and narrows by the key only where it must hold", async () => {
  const server = await shared.serve([pipeline]);
  const found = async (where, side = "SOURCE") =>
    ids(
      (await server.data(of(`state(side: ${side}) { rows(where: ${where}) { nodes { key } } }`))).pipeline.state.rows,
    );
  const key = '{column: "id", startsWith: "3"}';
  expect(await found(key)).toEqual([3]);
  expect(await found(key, "DESTINATION")).toEqual([3]);
  expect(await found(`{not: ${key}}`)).toEqual([2, 4]);
  expect(await found(`{or: [${key}, {column: "country", startsWith: "Peru"}]}`)).toEqual([3, 4]);
  expect(
    await found('{or: [{column: "country", startsWith: "braz"}, {column: "country", startsWith: "Lima"}]}'),
  ).toEqual([]);
});

test("a bad filter is refused, filters cost, and a monitor learns no value through one", async () => {
  const token = "m".repeat(32);
  const server = await shared.serve([pipeline], { limits: { cost: 5_000 } });
  const count = (where) => of(`state { rowCount(where: ${where}) }`);
  expect(await server.code(count('{column: "total", eq: null}'))).toBe("BAD_FILTER");
  expect(await server.code(count('{column: "totl", eq: 1}'))).toBe("UNKNOWN_COLUMN");
  expect(await server.code(count(`{column: "country", eq: "'; drop schema rowtrail; --"}`))).toBeUndefined();
  const any = of("state { rowCount(where: $where) }", "($where: RowFilter)");
  expect(await server.code(any, { where: { or: Array(50).fill({ column: "id", eq: 1 }) } })).toBe("QUERY_TOO_COSTLY");
  const deep = `{"query": ${JSON.stringify(any)}, "variables": {"where": ${'{"not":'.repeat(50_000)}{}${"}".repeat(50_000)}}}`;
  expect((await server.post(any, {}, { body: deep })).status).toBeLessThan(500);
  const monitor = (await shared.serve([pipeline], { tokens: [{ name: "m", token, role: "monitor" }] })).as(token);
  expect(await monitor.code(of("state(side: DESTINATION) { rowCount }"))).toBeUndefined();
  for (const query of [
    count('{column: "id", eq: 1}'),
    of("state { row(key: 1) { key } }"),
    of('state(at: "close") { rowCount }'),
  ])
    expect(await monitor.code(query)).toBe("FORBIDDEN");
  expect((await monitor.get(`/pipelines/${pipeline.name}/compare/1/2.csv`)).status).toBe(403);
});
