import { expect } from "vitest";
import { rowsOf } from "../api/helpers.js";
import { createGroup } from "../support/group.js";
import { anyDestination, createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { startItemsApi, toItems } from "../support/rest-api.js";
import { HOLDING_CUSTOMERS, newCustomer, SMALL_SHOP } from "../support/small-shop.js";
import { browserTest, button, changedKeys, dashboardProject, sees, signIn, TOKENS, texts } from "./browser.js";
import { checkScreen, settled } from "./screens.js";

const shared = dashboardProject();
const LONG_KEY = `urn:example:${"customer/".repeat(9)}1`;

/** A long key, a rename, a withheld change and a hold that one of two people has approved. */
async function people() {
  const gate = { approvals: 2, rules: [{ name: "edits", action: "hold", kinds: ["UPDATE", "DELETE"] }] };
  const p = await createPipeline(shared.project, {
    to: anyDestination,
    key: "id",
    gate,
    schedule: { cron: "0 0 1 1 *" },
  });
  const rows = (count, row) => rowsOf(count, (id) => ({ id: id === 1 ? LONG_KEY : `k${id}`, ...row(id) }));
  const first = await p.sync(rows(4, () => ({ mail: "a@example.com", pay: 10 })));
  await p.reject(await p.sync(rows(3, () => ({ mail: "a@example.com", pay: 10 }))), { comment: "Still a customer" });
  await p.configure({ renamedColumns: { email: "mail" } });
  const held = await p.sync(rows(3, (id) => ({ email: "a@example.com", pay: id * 20 })));
  await p.approve(held, { only: { keys: ["k2"] } });
  return { ...p, first: first.run };
}

/** Its destination refuses one row of three. */
async function refused() {
  const api = await startItemsApi();
  api.before = ({ body }) => body?.code === "b" && { status: 422, body: { message: "no such city" } };
  const p = await createPipeline(shared.project, toItems(api));
  const { run } = await p.sync(["a", "b", "c"].map((code) => ({ code, city: `City ${code}` })));
  return { ...p, run };
}

async function shop() {
  const g = await createGroup(shared.project, SMALL_SHOP);
  shared.defer(g.close);
  await g.sync();
  await g.configure(HOLDING_CUSTOMERS);
  await g.destination("update invoice set total = 0 where id = 1");
  return { ...g, report: await g.sync(newCustomer(31)) };
}

const unset = () =>
  createPipeline(shared.project, {
    key: "id",
    source: "erp",
    sourceConfig: { table: "staff" },
    sources: [{ name: "erp", type: "Postgresql", connection: { settings: { connection_string: "${NO_SUCH_URL}" } } }],
  });

browserTest(
  "every screen passes axe, suits a keyboard and a phone, and is the same after a reload",
  async () => {
    const [p, api, stopped, g] = [await people(), await refused(), await unset(), hasPostgres && (await shop())];
    const server = await shared.serve([p, api, stopped], { tokens: TOKENS, groups: g ? [g.config] : [] });
    const page = await shared.open(server, "/");
    const shown = () =>
      page.locator("main").evaluate((main) => {
        const copy = main.cloneNode(true);
        for (const time of copy.querySelectorAll("time")) time.remove();
        return copy.textContent;
      });
    const link = (name, scope = page) => scope.getByRole("link", { name, exact: typeof name === "string" }).first();
    const tab = (name) => link(name, page.getByRole("navigation", { name: "Views" })).click();
    /** Follows a link as the dashboard's own links do, without loading the page again. */
    const go = (path) =>
      page.evaluate((path) => {
        history.pushState(null, "", path);
        dispatchEvent(new PopStateEvent("popstate"));
      }, path);
    const visited = [];
    async function screen(name, text) {
      await sees(page, text);
      await checkScreen(page, name);
      visited.push({ name, url: page.url(), text: await shown() });
    }

    await checkScreen(page, "sign-in");
    await signIn(page, "admin-token");
    if (g) await button(page, "3 tables").click();
    await screen("overview", g ? `${g.name}.line` : p.name);
    await button(page, /^Needs review/).click();
    await texts(page.locator("tr:not(.nested) .name")).toEqual([...(g ? [g.name] : []), p.name]);
    await button(page, "Failing 2").click();
    await texts(page.locator("tbody .name")).toEqual([api.name, stopped.name]);
    await link(stopped.name).click();
    await screen("cannot-run", /It can't run on this server.*NO_SUCH_URL/);

    await go(`/pipelines/${api.name}`);
    await link("See the run").click();
    await changedKeys(page).toEqual(["b"]);
    await sees(page, "Every row: 3 rows");
    await sees(page.getByRole("alert"), "no such city");
    await screen("refused-rows", "api didn't take 1 change");

    await go(`/pipelines/${p.name}/gate`);
    await button(page, "Updates 3").click();
    await screen("review", "Approved 1 of 2, by reviewer");
    await page.getByLabel("Select this page").check();
    await button(page, "Approve selected").click();
    await sees(page.getByRole("dialog"), "This is decided too");
    await checkScreen(page, "approving");
    await page.keyboard.press("Escape");
    await tab("Runs");
    await screen("runs", "Snapshot 3");
    await tab("Settings");
    await screen("settings", "Storage used");
    const home = `/pipelines/${p.name}`;
    await go(`${home}/snapshots/2?side=destination`);
    await screen("table", "row 4");
    await go(`${home}/compare?from=1&to=3&kind=UPDATE`);
    await screen("compare", "60");
    await link("k2").click();
    await screen("history", "Timeline");
    await link("Erase…").click();
    await screen("erase-preview", /row versions?/);
    await go(`/revert/${p.first}`);
    await screen("revert-preview", /It would/);
    await go("/decisions?verdict=REJECTED");
    await screen("all-decisions", "Still a customer");
    await link(/^Details/).click();
    await screen("one-decision", "row 4");
    await link("Verify").click();
    await screen("verify-all", "Not verified");

    if (g) {
      await go(`/groups/${g.name}`);
      await texts(page.getByRole("row", { name: /^invoice/ }).locator(".relatives")).toEqual([
        "customer through customer ",
        "line ",
      ]);
      await screen("group", "One review covers all the tables");
      await link("Review").click();
      await screen("group-review", "Open line");
      await tab("Runs");
      await link(`Run ${g.report.run.slice(0, 8)}`).click();
      await screen("group-run", "The destination may have changed");
      await link("invoice").click();
      await sees(page.getByRole("region", { name: "Warnings" }), "The destination may have changed");
    }

    await go("/pipelines/none");
    await sees(page, "There is no pipeline named none");
    await checkScreen(page, "not-found");

    // Afterwards, so that axe is loaded and warmed up only once.
    for (const { name, url, text } of visited) {
      await page.goto(url);
      await settled(page);
      await expect.poll(shown, { message: name, timeout: 30_000 }).toBe(text);
    }

    await link("GraphiQL").click();
    await sees(page, "What happened to");
    // GraphiQL's own markup: a tab has a button to close it, and an editor is scrolled and folded through its text field.
    await checkScreen(page, "graphiql", {
      except: /^nested-interactive: .*graphiql-tab|CodeMirror-(scroll|foldgutter)/,
    });
  },
  300_000,
);

browserTest("the overview pages many pipelines, and an event makes it ask for none but those on its page", async () => {
  const p = await createPipeline(shared.project, { key: "id", name: "zebra" });
  const others = Array.from({ length: 30 }, (_, at) => ({ config: { ...p.config, name: `many-${at + 1}` } }));
  const page = await shared.open(await shared.serve([p, ...others]), "/?search=many");
  await sees(page, "1–25 of 30");
  await sees(page, "Live");
  await button(page, "Next").click();
  await texts(page.locator("tbody .name")).toEqual([26, 27, 28, 29, 30].map((number) => `many-${number}`));
  const asked = [];
  page.on("request", (request) => asked.push(request.postDataJSON()));
  await p.sync("not JSON");
  await button(page, /^Failing [1-9]/).waitFor();
  expect(
    asked.flatMap(({ variables }) => variables.names ?? []).filter((name) => !/^many-(2[6-9]|30)$/.test(name)),
  ).toEqual([]);
});
