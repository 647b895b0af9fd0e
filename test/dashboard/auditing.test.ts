import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { readHeads } from "../../src/audit/index.js";
import { withLease } from "../../src/store/index.js";
import { rowsOf } from "../api/helpers.js";
import { createGroup } from "../support/group.js";
import { anyDestination, createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { SMALL_SHOP } from "../support/small-shop.js";
import { browserTest, button, changedKeys, dashboardProject, sees, signIn, TOKENS, texts } from "./browser.js";
import { checkScreen } from "./screens.js";

const shared = dashboardProject();
const link = (page, name) => page.getByRole("link", { name, exact: true });
const named = (...names) => names.map((name, at) => ({ id: at + 1, name }));
const namesIn = async (pipeline) => (await pipeline.destination()).map(({ name }) => name);

async function approveAll(page, what) {
  await button(page, "Approve all").click();
  await button(page, `Approve ${what}`).click();
  await page.getByRole("dialog").waitFor({ state: "hidden" });
}

async function erase(page, what) {
  await button(page, "Erase…").click();
  await page.getByLabel("Reason").fill("Ticket 7731");
  await button(page, `Erase ${what}`).press("Enter");
  await sees(page, `${what} erased`);
}

/** Confirms while a sync has the pipeline, and leaves the dialog. */
async function withdraws(page, pipeline, confirm, noun, leave = () => button(page, "Cancel").click()) {
  const logged = (await pipeline.events()).length;
  await withLease(shared.project.store, await pipeline.id(), {}, async () => {
    const answer = page.waitForResponse((response) =>
      /mutation (Erase|Restore|Revert).*"ticket":/.test(response.request().postData()),
    );
    await button(page, confirm).click();
    await leave();
    await sees(page, `The ${noun} was withdrawn. Nothing was changed.`);
    expect(await (await answer).text()).toContain("WITHDRAWN");
  });
  expect((await pipeline.events()).length).toBe(logged);
}

browserTest("a row is restored, a run is reverted as previewed, and each decision is found again", async () => {
  const pipeline = await createPipeline(shared.project, { to: anyDestination, key: "id" });
  const other = await createPipeline(shared.project, { to: "json", key: "id", gate: { mode: "manual" } });
  await other.reject(await other.sync(rowsOf(2)), { comment: "Not today" });
  await pipeline.sync(named("ash", "elm", "fir", "box"));
  const { run } = await pipeline.sync(named("ash", "oak", "yew", "bay"));
  const home = `/pipelines/${pipeline.name}`;
  const page = await shared.open(
    await shared.serve([pipeline, other], { tokens: TOKENS }),
    `${home}/history?key=1&snapshot=1`,
    "admin",
  );
  async function restore() {
    await button(page, "Restore this row").click();
    await sees(page, "Other rows stay as they are");
    await button(page, "Plan the restore").click();
  }
  await restore();
  await sees(page, "This row is already as snapshot 1 has it. Other rows weren't compared.");
  await page.getByRole("textbox", { name: "id" }).fill("2");
  await page.keyboard.press("Enter");
  await sees(page, "oak");
  await page.getByLabel("Moment").selectOption("1");
  await sees(page, "As snapshot 1 has it");
  await button(page, "Restore this row").click();
  await withdraws(page, pipeline, "Plan the restore", "restore", () => page.keyboard.press("Escape"));
  await restore();
  await approveAll(page, "1 change");
  expect(await namesIn(pipeline)).toEqual(["ash", "elm", "yew", "bay"]);
  await page.goto(`${home}/history?key=2&side=destination`);
  await texts(page.locator(".cells .mono")).toEqual(["2", "elm"]);
  await texts(page.locator(".timeline > li").last()).toEqual([
    expect.stringMatching(/^Restored.*oakelm.*Approvedby admin-1/),
  ]);
  await checkScreen(page, "row");

  await pipeline.sync(named("ash", "elm", "yew", "lime"));
  await page.goto(`${home}/runs/${run}`);
  const logged = (await pipeline.events()).length;
  await link(page, "Revert…").click();
  await sees(page, "It would undo 1 change");
  await texts(page.locator(".was, .is")).toEqual(["yew", "fir", "lime", "box"]);
  await texts(page.locator(".changes", { hasText: "Left alone" }).getByRole("link")).toEqual(["4"]);
  expect((await pipeline.events()).length).toBe(logged);
  await sees(page, "Approving changes back 1 row.");
  await button(page, "Plan the revert…").click();
  await withdraws(page, pipeline, "Plan the revert", "revert", () => page.goBack());
  await page.goForward();
  await button(page, "Plan the revert…").click();
  await button(page, "Plan the revert").click();
  await approveAll(page, "1 change");
  expect(await namesIn(pipeline)).toEqual(["ash", "elm", "fir", "lime"]);

  await link(page, "Decisions").first().click();
  const decided = () => texts(page.locator(".verdicts .name"));
  await button(page, "By people").click();
  await decided().toEqual([pipeline.name, pipeline.name, other.name]);
  await page.getByLabel("A person's whole name").fill("admin-1");
  await decided().toEqual([pipeline.name, pipeline.name]);
  await page.getByLabel("To", { exact: true }).fill("2001-01-01");
  await link(page, "Show all").click();
  await page.getByLabel("Filter by pipeline").selectOption(other.name);
  await page.getByLabel("Filter by verdict").selectOption("REJECTED");
  await page.reload();
  await decided().toEqual([other.name]);
  await page.getByRole("link", { name: /^Details/ }).click();
  await sees(page, "Not today");
  await changedKeys(page).toEqual(["1", "2"]);

  await button(page, "Sign out").click();
  await signIn(page, "approver-token");
  await changedKeys(page).toEqual(["1", "2"]);
  await page.goto(`/revert/${run}`);
  await sees(page, "Reverting needs the role admin");
  await page.goto(`${home}/erase?key=1`);
  await sees(page, "Erasing needs the role admin");
});

browserTest("an erased row leaves the pages that show it, and their counts say so", async () => {
  const pipeline = await createPipeline(shared.project, { to: anyDestination, key: "id" });
  const { run } = await pipeline.sync(named("ash", "elm", "fir"));
  const home = `/pipelines/${pipeline.name}`;
  const table = await shared.open(await shared.serve([pipeline]), `${home}/snapshots/1`);
  const [changes, page] = [await table.context().newPage(), await table.context().newPage()];
  await Promise.all([changes.goto(`${home}/compare?to=1`), page.goto(`${home}/history?key=2`)]);
  await sees(table, "elm");
  await changedKeys(changes).toEqual(["1", "2", "3"]);
  await link(page, "Erase…").click();
  await sees(page, "1 row version and 1 planned change");
  await sees(page, "1 row in out, with no review and no copy");
  await button(page, "Erase…").click();
  await page.getByLabel("Reason").fill("A slip");
  await withdraws(page, pipeline, "Erase 1 row", "erasure");
  expect(await namesIn(pipeline)).toEqual(["ash", "elm", "fir"]);
  await erase(page, "1 row");
  expect(new URL(page.url()).search).toBe("");
  expect(await namesIn(pipeline)).toEqual(["ash", "fir"]);
  await sees(table, "2 rows, and 1 erased");
  await table.getByText("elm").waitFor({ state: "hidden" });
  await changedKeys(changes).toEqual(["1", "3"]);
  await button(changes, "Inserts 2").waitFor();
  await sees(changes, "1 erased");

  await page.goto(`${home}/erase?key=2`);
  await button(page, "Let the key in again").click();
  await sees(page, "The next sync takes this key from the source again");
  await pipeline.sync();
  expect(await namesIn(pipeline)).toEqual(["ash", "elm", "fir"]);

  await page.goto(`/revert/${run}`);
  await sees(page, /Approving deletes \d rows\./);
  await page.goto(`${home}?side=destination`);
  await button(page, "Restore as found").click();
  // Its turn comes at once, and its answer only after Cancel.
  await page.route("**/graphql", async (route) => {
    if (!/mutation Restore/.test(route.request().postData())) return route.continue();
    const response = await route.fetch();
    await button(page, "Cancel").click();
    await sees(page, "The restore couldn't be withdrawn");
    await route.fulfill({ response });
  });
  await button(page, "Plan the restore").click();
  await sees(page, "It was too late to withdraw the restore");
  await page
    .getByRole("link", { name: /^Safety Gate/ })
    .first()
    .click();
  await approveAll(page, "3 changes");
  expect(await namesIn(pipeline)).toEqual([]);
});

browserTest("logs are verified, and their heads saved and checked later", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  await pipeline.sync(rowsOf(2));
  const page = await shared.open(await shared.serve([pipeline]), `/verify?pipeline=${pipeline.name}`);
  const verify = async (summary) => {
    await sees(page, "Not verified");
    await button(page, "Verify").click();
    await sees(page, summary);
  };
  await verify("1 intact");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Save heads").click()]);
  const path = await download.path();
  const hash = (await pipeline.events()).at(-1).hash.toString("hex");
  expect(await readHeads(path)).toEqual([{ pipeline: pipeline.name, hash, saved: true }]);
  await pipeline.sync(rowsOf(3));
  const give = (text) =>
    page
      .getByLabel("A file of heads")
      .setInputFiles({ name: "h.json", mimeType: "application/json", buffer: Buffer.from(text) });
  await give("{");
  await sees(page, "h.json has no heads");
  await give(readFileSync(path, "utf8"));
  await verify("It still has the earlier head");
  await checkScreen(page, "verify");
  await page.getByLabel("Or one head").fill("0".repeat(64));
  await verify("1 not intact");
  expect(await button(page, "Save heads").isDisabled()).toBe(true);
});

if (hasPostgres) {
  browserTest("a group's row is shown and erased with its related rows, and no more than were shown", async () => {
    const g = await createGroup(shared.project, SMALL_SHOP);
    shared.defer(g.close);
    await g.sync();
    const { run } = await g.sync(
      "update invoice set total = 11 where id = 7; update customer set email = 'x' where id = 8",
    );
    const server = await shared.serve([], { groups: [g.config] });
    const page = await shared.open(server, `/revert/${run}`);
    await sees(page, "It would undo 2 changes");
    await page.goto(`/pipelines/${g.name}.customer/history?key=7`);
    await button(page, "With related rows").click();
    await texts(page.locator(".timeline strong")).toSatisfy(
      (names) =>
        names.toSorted().join() ===
        ["customer", "invoice", "invoice", "line"].map((table) => `${g.name}.${table}`).join(),
    );
    await link(page, "Erase…").click();
    await sees(page, "2 other rows refer to it");
    await page.getByLabel("Also erase related rows").check();
    await sees(page, `1 row of ${g.name}.line`);
    await page.reload();
    await checkScreen(page, "erase");

    await button(page, "Erase…").click();
    await page.getByLabel("Reason").fill("Ticket 7731");
    await g.sync("insert into line values (31, 7)");
    await button(page, "Erase 3 rows").click();
    await sees(page, "Nothing was erased: a sync has just brought more related rows");
    await button(page, "Cancel").click();
    await sees(page, `2 rows of ${g.name}.line`);
    await erase(page, "4 rows");
    for (const table of ["customer", "invoice", "line"])
      expect(await g.ids(table)).toEqual(rowsOf(30).flatMap(({ id }) => (id === 7 ? [] : id)));

    await page.goto(`/verify?pipeline=${g.name}`);
    await button(page, "Verify").click();
    await sees(page, "4 intact");

    await g.sync("delete from line where id > 5");
    await page.goto(`/pipelines/${g.name}.line/gate`);
    await sees(page, "If this much change is normal");
    await page.goto(`/decisions?pipeline=${g.name}.line&verdict=HELD`);
    await texts(page.locator(".verdicts .small")).toEqual([expect.stringMatching(/would be deleted \(limit 10%\)$/)]);
  });
}
