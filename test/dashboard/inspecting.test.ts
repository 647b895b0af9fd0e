import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { rowsOf } from "../api/helpers.js";
import { anyDestination, createPipeline, numbered } from "../support/pipeline.js";
import { startItemsApi, toItems } from "../support/rest-api.js";
import { browserTest, button, changedKeys, dashboardProject, sees, signIn, TOKENS, texts } from "./browser.js";
import { checkScreen } from "./screens.js";

const shared = dashboardProject();
const keysIn = (page) => texts(page.getByRole("region", { name: "Rows" }).locator("tbody th"));
const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => String(from + index));
const dialogOf = (page) => page.getByRole("dialog");
const hasFocus = (locator) => locator.and(locator.page().locator(":focus")).waitFor();

async function exported(page, form = "Exact") {
  await button(page, "Export CSV").click();
  await dialogOf(page)
    .getByRole("radio", { name: new RegExp(`^${form}`) })
    .check();
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export").click()]);
  await dialogOf(page).waitFor({ state: "hidden" });
  return { name: download.suggestedFilename(), text: readFileSync(await download.path(), "utf8") };
}

async function addFilter(page, column, test, value, side) {
  await button(page, "Filter by value").click();
  const dialog = dialogOf(page);
  if (side) await dialog.getByLabel("Side of the change").selectOption(side);
  await dialog.getByLabel("Column").selectOption(column);
  await dialog.getByLabel("Test").selectOption({ label: test });
  await dialog.getByRole("textbox").fill(value);
  await page.keyboard.press("Enter");
}

browserTest("a table is paged past its chunks' ends with its position, and searched from the keyboard", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", staging: { chunkSize: 120 } });
  await pipeline.sync(rowsOf(230));
  const page = await shared.open(await shared.serve([pipeline]), `/pipelines/${pipeline.name}`);
  await sees(page, "1–100 of 230 rows");
  await button(page, "Next").press("Enter");
  await keysIn(page).toEqual(numbers(101, 200));
  await button(page, "Next").press("Enter");
  await sees(page, "201–230 of 230 rows");
  await hasFocus(page.getByRole("button", { name: "Next", exact: true, disabled: true }));
  await button(page, "Previous").click();
  await page.reload();
  await sees(page, "101–200 of 230 rows");
  const chunk = page.getByLabel("Go to chunk");
  await chunk.fill("9");
  await chunk.press("Enter");
  await sees(page, "121–220 of 230 rows");
  await keysIn(page).toEqual(numbers(121, 220));
  await hasFocus(chunk);
  await chunk.blur();
  await page.keyboard.press("/");
  await page.keyboard.type("23");
  await keysIn(page).toEqual(["23", "230"]);
  await page.reload();
  await keysIn(page).toEqual(["23", "230"]);
  await page.getByLabel("Search by id").fill("x");
  await sees(page, "No row matches");
  await page.getByLabel("Search by id").fill("");
  await sees(page, "1–100 of 230 rows");
  const { text } = await exported(page);
  expect(text.trim().split("\n")).toEqual(["id,name", ...rowsOf(230).map(({ id, name }) => `${id},${name}`)]);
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
  await button(page, "Export").click();
  await sees(page, "Nothing was exported. The server is at its limit of 0 exports");
});

browserTest("awkward keys and columns are found, told apart, kept in order, and exported in either form", async () => {
  const pipeline = await createPipeline(shared.project, { from: "csv", key: ["org", "id"] });
  const long = (middle) => `https://example.org/${"archive/".repeat(20)}${middle}${"/section".repeat(6)}`;
  const wide = numbered(55).map(({ id }) => `column_${id}`);
  const csv = (phone, { dropped = false } = {}) =>
    [
      ["org", "id", "phone", "2024", "7", ...wide, "fax"],
      ['"a|b"', "c", phone, phone, phone, ...wide, "f1"],
      ["a", '"b|c"', "-5", "Malmö", "x", ...wide, "f2"],
      ...["one", "two"].map((middle) => ["z", long(middle), "x", "x", "x", ...wide, "f3"]),
    ]
      .map((cells) => `${(dropped ? cells.slice(0, -1) : cells).join()}\n`)
      .join("");
  await pipeline.sync(csv("+46 1"));
  await pipeline.sync(csv("+46 2"));
  await pipeline.sync(csv("+46 2", { dropped: true }));
  const server = await shared.serve([pipeline]);
  const home = `/pipelines/${pipeline.name}`;
  const page = await shared.open(server, `${home}/snapshots/1`);
  await sees(page, "4 rows");
  await checkScreen(page, "table-awkward");
  expect((await exported(page, "Exact")).text).toBe(csv("+46 1"));
  const defused = csv("'+46 1").replace(",-5,", ",'-5,");
  expect((await exported(page, "For spreadsheets")).text).toBe(`\ufeff${defused}`);
  const plain = await server.get(`${home}/snapshots/1.csv`);
  expect(Buffer.from(await plain.arrayBuffer()).toString()).toBe(defused);

  await page.getByLabel("Search by org").fill("z");
  await keysIn(page).toEqual(["one", "two"].map((middle) => `z|https://…archive/${middle}/section…/section`));
  await page.getByLabel("Search by org").fill("a|b");
  await keysIn(page).toEqual(["a|b|c"]);
  await page.getByLabel("Search by org").fill("");
  await page.getByLabel("Search by id").fill("b|c");
  await sees(page, "Malmö");
  await keysIn(page).toEqual(["a|b|c"]);
  await page.goto(`${home}?search=a|b`);
  await sees(page, "Malmö");
  await keysIn(page).toEqual(["a|b|c"]);

  await page.goto(`${home}/compare?to=1`);
  await changedKeys(page).toContain(`z|${long("two")}`);
  await page.goto(`${home}/compare?from=1&to=3`);
  await texts(page.locator("tr.changed > th")).toEqual(["phone", "2024", "7"]);
  await addFilter(page, "fax", "is", "f2", "whereBefore");
  await sees(page, "No change matches");
  await button(page, /^Remove the filter/).click();
  await page.getByRole("list", { name: "Changes" }).getByRole("link").click();
  await page.getByLabel("Filter by column").selectOption("fax");
  await sees(page.getByRole("region", { name: "Timeline" }), "f1");
  await texts(page.locator(".timeline strong")).toEqual(["Snapshot 1"]);
  await checkScreen(page, "row-awkward");
});

browserTest(
  "a table is read at any moment and on either side, compared, filtered, and explained row by row",
  async () => {
    const gate = { rules: [{ name: "deletes", action: "hold", kinds: ["DELETE"] }] };
    const pipeline = await createPipeline(shared.project, {
      to: anyDestination,
      key: "id",
      gate,
      staging: { retention: 2 },
    });
    const row = (id, name, note) => ({ id, name, note });
    await pipeline.sync([row(1, "ash", null), row(2, "elm", "a"), row(3, "fir", "a")]);
    await pipeline.sync([row(1, "ash", ""), row(2, "oak", "a"), row(3, "fir", "a")]);
    await pipeline.sync([row(1, "ash  ", "NULL"), row(2, "oak", "a"), row(4, "box", "a")]);
    const page = await shared.open(await shared.serve([pipeline]), `/pipelines/${pipeline.name}`);
    await keysIn(page).toEqual(["1", "2", "4"]);
    await addFilter(page, "note", "is", "a");
    await keysIn(page).toEqual(["2", "4"]);
    await button(page, "Destination").click();
    await page.reload();
    await keysIn(page).toEqual(["2", "3", "4"]);
    expect((await exported(page)).text).toBe("id,name,note\n2,oak,a\n3,fir,a\n4,box,a\n");
    await button(page, "Source").click();
    await page.getByRole("link", { name: /Snapshot 1/ }).click();
    await sees(page, "Purged, and read from history");
    await keysIn(page).toEqual(["2", "3"]);
    await page.getByLabel("Moment").selectOption({ label: "A time…" });
    await dialogOf(page).getByLabel("Time").fill("2001-01-01T00:00");
    await button(page, "Show").click();
    await sees(page, "The pipeline had no snapshot by 20");
    await page.getByLabel("Moment").selectOption("3");

    await button(page, "Changes").click();
    await page.getByLabel("From").selectOption("1");
    await changedKeys(page).toSatisfy((keys) => keys.toSorted().join() === "1,2,3,4");
    await checkScreen(page, "comparison");
    await button(page, "Updates 2").click();
    await addFilter(page, "name", "starts with", "el", "whereBefore");
    await page.reload();
    await texts(page.locator(".was, .is")).toEqual(["elm", "oak"]);
    expect((await exported(page)).text).toBe(
      `pipeline,change,key,column,before,after\n${pipeline.name},UPDATE,2,name,elm,oak\n`,
    );
    await button(page, /^Remove the filter/).click();
    await page.getByLabel("Filter by column").selectOption("note");
    await page.getByRole("link", { name: "1", exact: true }).click();

    const values = page.getByRole("region", { name: "Values" });
    await values.getByRole("img", { name: "2 spaces" }).waitFor();
    await texts(values.locator(".canonical dd")).toEqual([
      "id=1|name=ash|note=NULL",
      expect.stringMatching(/^[0-9a-f]{64}$/),
    ]);
    await texts(values.locator(".cells a")).toEqual(["Snapshot 1", expect.any(String), "Snapshot 3"]);
    const timeline = page.getByRole("region", { name: "Timeline" });
    await timeline.getByLabel("Filter by column").selectOption("note");
    // NULL to empty text, and empty text to the text NULL: only the last is no token.
    await texts(timeline.locator(".was, .is")).toEqual(["NULL", "empty", "empty", "NULL"]);
    await texts(timeline.locator(".token")).toEqual(["NULL", "empty", "empty"]);
    await texts(timeline.locator(".outcome")).toEqual(
      Array(2).fill(expect.stringMatching(/^Approvedby the policy, .*Delivered/)),
    );
  },
);

browserTest("nothing is purged without a true list, by retention or by unpinning", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", staging: { retention: 3 } });
  await pipeline.sync([{ id: 1, name: "a" }]);
  const home = `/pipelines/${pipeline.name}`;
  const page = await shared.open(await shared.serve([pipeline]), home);
  await button(page, "Pin").click();
  await dialogOf(page).getByLabel("Label").fill("Audit");
  await page.keyboard.press("Enter");
  await button(page, "Unpin").waitFor();
  for (const name of ["b", "c", "d"]) await pipeline.sync([{ id: 1, name }]);
  const listed = () => texts(dialogOf(page).getByRole("listitem"));
  const purged = async () => (await pipeline.events(["SnapshotPurged"])).length;

  await page.getByRole("link", { name: "Settings" }).click();
  const failing = (route) =>
    route.request().postData().includes("query WouldPurge")
      ? route.fulfill({ json: { errors: [{ message: "Too slow." }] } })
      : route.continue();
  await page.route("**/graphql", failing);
  await page.getByLabel("Number of snapshots", { exact: true }).fill("2");
  await sees(page, "What saving would purge isn't known. Too slow.");
  await button(page, "Save").click();
  await sees(dialogOf(page), "so it can't be confirmed");
  expect(await button(page, "Keep 2").isDisabled()).toBe(true);
  await page.unroute("**/graphql", failing);
  await button(page, "Try again").click();
  await listed().toEqual([expect.stringMatching(/^Snapshot 2 /)]);
  // Cancel comes while the list is checked a last time.
  const stalling = (route) => route.request().postData().includes("query WouldPurge") || route.continue();
  await page.route("**/graphql", stalling);
  const givenUp = page.waitForEvent("requestfailed", (request) => /query WouldPurge/.test(request.postData()));
  await button(page, "Purge, and keep 2").click();
  await button(page, "Cancel").click();
  await givenUp;
  await page.unroute("**/graphql", stalling);
  await page.reload();
  await page.getByLabel("Number of snapshots", { exact: true }).fill("2");
  await button(page, "Save").click();
  await listed().toEqual([expect.stringMatching(/^Snapshot 2 /)]);
  expect(await purged()).toBe(0);
  await button(page, "Purge, and keep 2").click();
  await sees(page, "keeps its newest 2 snapshots");

  await page.goto(`${home}/snapshots/1?list=retained`);
  const retained = () => texts(page.getByRole("region", { name: "Timeline" }).locator("strong"));
  await retained().toEqual(["Snapshot 4", "Snapshot 3", "Snapshot 1"]);
  await button(page, "Unpin").click();
  await listed().toEqual([expect.stringMatching(/^Snapshot 1 /)]);
  await checkScreen(page, "unpin");
  await button(page, "Unpin, and purge 1 snapshot").click();
  await retained().toEqual(["Snapshot 4", "Snapshot 3"]);
  expect(await purged()).toBe(2);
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
  await showsText(page.getByRole("region", { name: "Values" }));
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
      if (release || !route.request().postData().includes("query RowAt")) return route.continue();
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
  const stored = page.getByRole("region", { name: "Values" }).getByRole("definition");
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
  await sees(page, "Restoring needs the role admin");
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
