import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { rowsOf } from "../api/helpers.js";
import { createPipeline } from "../support/pipeline.js";
import { startItemsApi, toItems } from "../support/rest-api.js";
import { browserTest, button, changedKeys, dashboardProject, sees, signIn, TOKENS, texts } from "./browser.js";

const shared = dashboardProject();
const keysIn = (page) => texts(page.getByRole("region", { name: "Rows" }).locator("tbody th"));
const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => String(from + index));

async function exported(page) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export CSV").click()]);
  return { name: download.suggestedFilename(), text: readFileSync(await download.path(), "utf8") };
}

browserTest("a snapshot is paged by chunk, searched by key from the keyboard, and exported", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", staging: { chunkSize: 120 } });
  await pipeline.sync(rowsOf(130));
  const server = await shared.serve([pipeline]);
  const page = await shared.open(server, "/");
  await page.getByRole("link", { name: pipeline.name, exact: true }).click();
  await keysIn(page).toEqual(numbers(1, 100));
  await button(page, "Next").click();
  await keysIn(page).toEqual(numbers(101, 120));
  await button(page, "Next chunk").click();
  await keysIn(page).toEqual(numbers(121, 130));
  await page.keyboard.press("/");
  await page.keyboard.type("13");
  await keysIn(page).toEqual(["13", "130"]);
  await page.reload();
  await keysIn(page).toEqual(["13", "130"]);
  await page.getByLabel("Search keys").fill("x");
  await sees(page, "No key in this snapshot starts with “x”");
  const { text } = await exported(page);
  expect(text.trim().split(/\r?\n/)).toEqual(["id,name", ...rowsOf(130).map(({ id, name }) => `${id},${name}`)]);
});

browserTest("a run's page says why the destination refused each row", async () => {
  const api = await startItemsApi();
  api.before = ({ body }) => body?.code === "b" && { status: 422, body: { message: "no such city" } };
  const pipeline = await createPipeline(shared.project, toItems(api));
  const { run } = await pipeline.sync([{ code: "a" }, { code: "b" }]);
  const page = await shared.open(await shared.serve([pipeline]), `/pipelines/${pipeline.name}/runs/${run}`);
  await sees(page, 'Not delivered as planned: the API answered 422 Unprocessable Entity ("no such city").');
});

browserTest("an export that is refused says why", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  await pipeline.sync(rowsOf(1));
  const server = await shared.serve([pipeline], { limits: { exports: 0 } });
  const page = await shared.open(server, `/pipelines/${pipeline.name}`);
  await button(page, "Export CSV").click();
  await sees(page, "Nothing was exported. The server is at its limit of 0 exports");
});

browserTest("two snapshots are compared and filtered, and a row's timeline explains its changes", async () => {
  const pipeline = await createPipeline(shared.project, { to: "json", key: "id" });
  const row = (id, name, note) => ({ id, name, note });
  await pipeline.sync([row(1, "ash", null), row(2, "elm", "a"), row(3, "fir", "a")]);
  await pipeline.sync([row(1, "ash", ""), row(2, "oak", "a"), row(3, "fir", "a")]);
  await pipeline.sync([row(1, "ash  ", "NULL"), row(2, "oak", "a"), row(4, "box", "a")]);
  const page = await shared.open(await shared.serve([pipeline]), `/pipelines/${pipeline.name}`);
  await page.getByLabel("Compare snapshot 1").check();
  await page.getByLabel("Compare snapshot 3").check();
  await button(page, "Compare 1 and 3").click();
  await changedKeys(page).toSatisfy((keys) => keys.toSorted().join() === "1,2,3,4");
  await button(page, "Updates 2").click();
  await page.getByLabel("Filter by column").selectOption("name");
  await changedKeys(page).toEqual(["2"]);
  await texts(page.locator(".was, .is")).toEqual(["elm", "oak"]);
  await page.getByLabel("Filter by column").selectOption("note");
  await page.getByRole("link", { name: "1", exact: true }).click();

  const timeline = page.getByRole("region", { name: "Timeline" });
  await page.getByRole("heading", { name: "Timeline" }).waitFor();
  await timeline.getByLabel("Filter by column").selectOption("note");
  // NULL to empty text, and empty text to the text NULL: only the last is no token.
  await texts(timeline.locator(".was, .is")).toEqual(["NULL", "empty", "empty", "NULL"]);
  await texts(timeline.locator(".token")).toEqual(["NULL", "empty", "empty"]);
  await texts(timeline.locator(".outcome")).toEqual(Array(2).fill("DeliveredApproved by the policy"));
  const stored = page.getByRole("region", { name: "The row in a snapshot" });
  await stored.getByRole("img", { name: "2 spaces" }).waitFor();
  await texts(stored.locator(".canonical dd")).toEqual([
    "id=1|name=ash|note=NULL",
    expect.stringMatching(/^[0-9a-f]{64}$/),
  ]);
});

browserTest("markup in a key, a cell or a column's name stays text, and long numbers keep their digits", async () => {
  const pipeline = await createPipeline(shared.project, { to: "json", key: ["org", "id"], gate: { mode: "manual" } });
  const key = "<script>alert(1)</script>%41/?&#|";
  const [column, cell] = ["<b>note</b>", '<img src=x onerror="alert(2)"><script>alert(3)</script>'];
  const exact = '{"n":12345678901234567890.123456789}';
  const rows = JSON.stringify([{ org: key, id: "BIG", [column]: cell, data: "EXACT" }]);
  await pipeline.sync(rows.replace('"BIG"', "9007199254740993").replace('"EXACT"', exact));
  const page = await shared.open(await shared.serve([pipeline]), `/pipelines/${pipeline.name}`);
  const showsText = async (scope) => {
    for (const text of [key, "9007199254740993", column, cell, exact]) await sees(scope, text);
    expect(await page.locator("main :is(script, img, b)").count()).toBe(0);
  };
  await showsText(page.getByRole("region", { name: "Rows" }));
  await page.getByRole("link", { name: key }).click();
  await showsText(page.getByRole("region", { name: "The row in a snapshot" }));
  await page.getByRole("link", { name: "Safety Gate" }).click();
  await showsText(page.getByRole("region", { name: "Review" }));
  await page.getByLabel(`Select ${key}`).check();
  await button(page, "Approve selected").click();
  await button(page, "Approve 1 change").click();
  await sees(page, "Nothing waits for review");
});

browserTest("a change that arrives during a fetch is shown after it, with every digit", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  const sync = (digit) => pipeline.sync(`[{"id":1,"data":{"n":900719925474099${digit}}}]`);
  await sync(3);
  const page = await shared.open(await shared.serve([pipeline]), `/pipelines/${pipeline.name}`);
  await sees(page, "Live");
  let release;
  const fetched = new Promise((resolve) => {
    page.route("**/graphql", async (route) => {
      if (release || !route.request().postData().includes("query RowInSnapshot")) return route.continue();
      const response = await route.fetch();
      release = () => route.fulfill({ response });
      resolve();
    });
  });
  await page.getByRole("link", { name: "Row history" }).click();
  await page.getByRole("textbox", { name: "id" }).fill("1");
  await button(page, "Show history").click();
  await fetched;
  await sync(5);
  await sees(page, "9007199254740995");
  await release();
  const stored = page.getByRole("region", { name: "The row in a snapshot" }).getByRole("definition");
  await texts(stored).toContain('{"n":9007199254740995}');
});

browserTest("a token is asked for and used for exports, and a role sees only what it may do", async () => {
  const pipeline = await createPipeline(shared.project, { to: "json", key: "id", gate: { mode: "manual" } });
  await pipeline.sync(rowsOf(1));
  const page = await shared.open(await shared.serve([pipeline], { tokens: TOKENS }), `/pipelines/${pipeline.name}`);
  const offered = () => texts(page.getByRole("button", { name: /^(Sync now|Pin|Restore|Export CSV|Approve all)$/ }));
  await signIn(page, "wrong");
  await sees(page, "That token wasn't accepted");
  await signIn(page, "admin-token");
  await offered().toEqual(["Sync now", "Pin", "Restore", "Export CSV"]);
  await button(page, "Sign out").click();
  await signIn(page, "reader-token");
  await offered().toEqual(["Export CSV"]);
  expect(await exported(page)).toEqual({
    name: `${pipeline.name}-1.csv`,
    text: expect.stringMatching(/id,name\r?\n1,row 1\r?\n$/),
  });
  await page.getByRole("link", { name: "Safety Gate" }).click();
  await changedKeys(page).toEqual(["1"]);
  await offered().toEqual([]);
  await button(page, "Sign out").click();
  await signIn(page, "monitor-token");
  await sees(page, "1 change held for review");
  await sees(page, "Your role doesn't see rows");
  expect(await page.getByRole("link", { name: "Row history" }).count()).toBe(0);
});

browserTest(
  "GraphiQL opens with examples that run with the token, subscriptions too, and stays out of the dashboard",
  async () => {
    const pipeline = await createPipeline(shared.project, { name: "customers", to: "json", key: "id" });
    for (const size of ["1", "2", "12345678901234567890123"])
      await pipeline.sync(`[{"id": 42, "data": {"size": ${size}}}]`);
    const server = await shared.serve([pipeline], { tokens: TOKENS });
    const page = await shared.open(server, "/", "admin");
    await sees(page, "customers");
    const loaded = await page.evaluate(() => performance.getEntriesByType("resource").map(({ name }) => name));
    expect(loaded.filter((name) => /graphiql|codemirror/.test(name))).toEqual([]);
    await page.getByRole("link", { name: "GraphiQL" }).click();
    const result = page.getByRole("region", { name: "Result Window" });
    const run = async (tab, text) => {
      await page.getByRole("tab").filter({ hasText: tab }).click();
      await sees(page, text);
      await button(page, /^Execute query/).click();
    };
    await run("RowHistory", "What happened to customer 42?");
    await sees(result, '"ADD"');
    await run("Compare", "What changed between snapshot 1 and 3?");
    await sees(result, "12345678901234567890123");
    await run("LiveProgress", "start a sync");
    await server.as("admin-token").data('mutation { triggerSync(pipeline: "customers") { run { id } } }');
    await sees(result, '"WAITING"');
  },
);
