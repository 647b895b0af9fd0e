import { getIntrospectionQuery } from "graphql";
import { beforeAll, expect, test } from "vitest";
import { refusalOf } from "../../src/api/errors.js";
import { RowtrailError, rememberSecret } from "../../src/base/index.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { eventually, rowsOf, servedProject, subscribed } from "./helpers.js";

const shared = servedProject();
let pipeline;

beforeAll(async () => {
  pipeline = await createPipeline(shared.project, { key: "id", to: "json" });
  await pipeline.sync(rowsOf(100));
});

const times = (count, text) => Array.from({ length: count }, (_, n) => text(n)).join(" ");
const nested = (depth) => `{ pipelines { ${"lastRun { pipeline { ".repeat((depth - 2) / 2)} name ${"}".repeat(depth)}`;
const pages = (first) =>
  `{ pipelines { snapshots(first: ${first}) { nodes { rows(first: ${first}) { nodes { data } } } } } }`;
const doubling = (count) => times(count, (n) => `fragment f${n} on Pipeline { ...f${n + 1} ...f${n + 1} }`);

async function codeOverWebSocket(server, query) {
  const result = await server
    .overWebSocket(query)
    .next()
    .catch((errors) => ({ value: { errors } }));
  return result.value.errors?.[0].extensions.code;
}

test("a query past a limit is refused with that limit's code, over HTTP and WebSockets", async () => {
  const server = await shared.serve([pipeline]);
  for (const [query, code] of [
    [getIntrospectionQuery(), undefined],
    [nested(20), undefined],
    [nested(22), "QUERY_TOO_DEEP"],
    [`${"{ a ".repeat(15_000)}${"}".repeat(15_000)}`, "QUERY_TOO_DEEP"],
    [`{ ${times(100, (n) => `a${n}: __typename`)} }`, undefined],
    [`{ ${times(101, (n) => `a${n}: __typename`)} }`, "TOO_MANY_ALIASES"],
    [`{ ${"a".repeat(200)}: __typename }`, undefined],
    [`{ ${"a".repeat(201)}: __typename }`, "QUERY_TOO_LARGE"],
    [`{ __typename } ${"#\n".repeat(50_001)}`, "QUERY_TOO_LARGE"],
    [pages(50), undefined],
    [pages(1000), "QUERY_TOO_COSTLY"],
    [`query ($n: Int = 1000) ${pages("$n")}`, "QUERY_TOO_COSTLY"],
    [`{ pipelines { ...f0 } } ${doubling(60)} fragment f60 on Pipeline { name }`, "QUERY_TOO_COSTLY"],
    [
      "subscription { gateDecisions { pipeline { runs(first: 1000) { nodes { plan(first: 1000) { nodes { risk } } } } } } }",
      "QUERY_TOO_COSTLY",
    ],
    [`{ ${times(1001, () => "__typename")} }`, "QUERY_TOO_LARGE"],
    [
      `{ pipelines { lastRun { plan(only: {keys: [${times(50_000, String)}]}) { nodes { risk } } } } }`,
      "QUERY_TOO_LARGE",
    ],
    ["{ pipelines { nam } }", "GRAPHQL_VALIDATION_FAILED"],
    ["{ pipelines {", "GRAPHQL_PARSE_FAILED"],
  ]) {
    expect([await server.code(query), await codeOverWebSocket(server, query)], query.slice(0, 99)).toEqual([
      code,
      code,
    ]);
  }
  expect(await server.code(`query ($n: Int) ${pages("$n")}`, { n: 1000 })).toBe("QUERY_TOO_COSTLY");
  expect(server.log).toEqual([]);
});

test("a body past the limit is refused, whether or not its length is stated", async () => {
  const server = await shared.serve([pipeline]);
  const query = `{ __typename } #${"x".repeat(4 * 1024 * 1024)}`;
  const stream = new Blob([JSON.stringify({ query })]).stream();
  for (const response of [await server.post(query), await server.post(query, {}, { body: stream, duplex: "half" })]) {
    expect(response.status).toBe(413);
    expect((await response.json()).errors).toMatchObject([
      { message: expect.stringContaining("4,194,304 bytes"), extensions: { code: "BODY_TOO_LARGE" } },
    ]);
  }
  await expect(server.overWebSocket(query).next()).rejects.toMatchObject({ code: 1009 });
});

test("a connection's subscriptions are limited, and ending one makes room", async () => {
  const server = await shared.serve([pipeline]);
  const socket = server.socket();
  const subscribe = () => socket.iterate({ query: "subscription { pipelineEvents { at } }" });
  const all = Array.from({ length: 100 }, subscribe);
  await subscribed(server, 100);
  await expect(subscribe().next()).rejects.toMatchObject([{ extensions: { code: "TOO_MANY_SUBSCRIPTIONS" } }]);
  await all[0].return();
  await subscribed(server, 99);
  subscribe();
  await subscribed(server, 100);
});

test("pages that together hold too much are refused", async () => {
  const server = await shared.serve([pipeline], { limits: { resultBytes: 60_000 } });
  const rows = (count) => `{ pipelines { snapshot { ${times(count, (n) => `r${n}: rows { nodes { data } }`)} } } }`;
  expect(await server.code(rows(1))).toBeUndefined();
  expect(await server.code(rows(5))).toBe("RESULT_TOO_LARGE");
  const documents = times(5, (n) => `d${n}: document`);
  expect(await server.code(`{ pipelines { lastRun { diffDocuments { ${documents} } } } }`)).toBe("RESULT_TOO_LARGE");
});

test.skipIf(!hasPostgres)("a read that takes too long is stopped, and a mutation's work is not", async () => {
  const server = await shared.serve([pipeline], { limits: { readMilliseconds: 1000 } });
  const { sql } = shared.project.store;
  let erasing;
  await sql.begin(async (tx) => {
    await tx`lock table rowtrail.row_versions`;
    erasing = server.data(
      `mutation { eraseRow(pipeline: "${pipeline.name}", key: 100, reason: "asked") { userErrors { code } } }`,
    );
    await eventually(async () =>
      expect(
        await sql`select from pg_stat_activity where datname = current_database() and wait_event = 'relation'`,
      ).toHaveLength(1),
    );
    expect(await server.code("{ pipelines { rowEvents { nodes { id } } } }")).toBe("TOO_SLOW");
  });
  expect(await erasing).toEqual({ eraseRow: { userErrors: [] } });
});

test("an unexpected error is logged and masked, in a query, a mutation and a route", async () => {
  const server = await shared.serve([pipeline]);
  const { sql } = shared.project.store;
  await sql`alter table rowtrail.snapshots rename to hidden`;
  try {
    const results = [
      await server.ask("{ pipelines { snapshot { number } } }"),
      (await server.overWebSocket("{ pipelines { snapshot { number } } }").next()).value,
      await server.ask(`mutation { pinSnapshot(pipeline: "${pipeline.name}", snapshot: 1) { userErrors { code } } }`),
      await (await server.get(`/pipelines/${pipeline.name}/snapshots/1.csv`)).json(),
    ];
    const masked = {
      message: "Unexpected error. The server's log has the details.",
      extensions: { code: "INTERNAL_SERVER_ERROR" },
    };
    for (const { errors } of results) expect(errors).toMatchObject([masked]);
    expect(server.log.map(({ err }) => err.message)).toEqual(
      results.map(() => expect.stringContaining("rowtrail.snapshots")),
    );
  } finally {
    await sql`alter table rowtrail.hidden rename to snapshots`;
  }
});

test("a guess at a secret is answered alike, whether it is right or wrong", async () => {
  const server = await shared.serve([pipeline]);
  const [right, wrong] = ["hunter2hunter2", "hunter3hunter3"];
  rememberSecret(right);
  const answers = async (guess) => [
    await server.ask(`{ ${guess} }`),
    await server.ask("query ($n: Int) { pipelines { snapshot(number: $n) { number } } }", { n: guess }),
    await server.ask(`{ pipelines { snapshot { row(key: {${guess}: "${guess}"}) { key } } } }`),
    await server.ask(`mutation { triggerSync(pipeline: "${guess}") { userErrors { message } } }`),
    await server.ask(`mutation { cancelRun(run: "${guess}") { userErrors { message } } }`),
    (await server.overWebSocket(`subscription { syncProgress(pipeline: "${guess}") { stage } }`).next()).value,
    await (await server.get(`/pipelines/${guess}/snapshots/1.csv`)).json(),
  ];
  expect(JSON.stringify(await answers(right))).toBe(JSON.stringify(await answers(wrong)).replaceAll(wrong, right));
});

test("a refusal that doesn't come from the request hides secrets", () => {
  rememberSecret("hunter2hunter2");
  expect(refusalOf(new RowtrailError("BAD_CONFIG", "No login with hunter2hunter2.")).message).toBe(
    "No login with ***.",
  );
});
