import { expect } from "vitest";
import { withLease } from "../../src/store/index.js";
import { eventually } from "../api/helpers.js";
import { paid } from "../api/story-helpers.js";
import { HOLD_PAY } from "../audit/support.js";
import { anyDestination, createPipeline, numbered } from "../support/pipeline.js";
import { browserTest, button, changedKeys, dashboardProject, sees, TOKENS, texts } from "./browser.js";

const shared = dashboardProject();
const pays = async (p) => (await p.destination()).map(({ pay }) => pay);
const covered = (dialog) => texts(dialog.getByRole("list", { name: "Covered changes" }).locator("li > .mono"));
const gateOf = (p) => `/pipelines/${p.name}/gate`;

async function holding(gate = HOLD_PAY, before = paid(1, 1, 1)) {
  const p = await createPipeline(shared.project, { to: anyDestination, key: "id", gate });
  await p.sync(before);
  return { p, held: await p.sync(paid(20, 40, 60)) };
}

async function opened(page, name) {
  await button(page, name).click();
  return page.getByRole("dialog");
}

browserTest("the review says who has approved so far, and that nothing is delivered yet", async () => {
  const { p } = await holding({ ...HOLD_PAY, approvals: 2, requireComment: true });
  const server = await shared.serve([p], { tokens: TOKENS });
  async function approveAs(role, promise) {
    const page = await shared.open(server, gateOf(p), role);
    const dialog = await opened(page, "Approve all");
    await sees(dialog, promise);
    expect(await button(dialog, "Approve 3 changes").isDisabled()).toBe(true);
    await dialog.getByLabel("Comment").fill("Checked");
    await button(dialog, "Approve 3 changes").click();
    return page;
  }
  const page = await approveAs("approver", "Nothing is delivered yet");
  await sees(page, "Approved 1 of 2. Nothing is delivered yet.");
  await sees(page, "Approved 1 of 2, by approver-1: 3 updates");
  await sees(await opened(page, "Approve all"), "You have already approved this");
  expect(await pays(p)).toEqual([1, 1, 1]);
  await sees(await approveAs("admin", "They are written to out now"), "Approved, and delivered");
  expect(await pays(p)).toEqual([20, 40, 60]);
  await sees(page, "Approved by approver-1 and admin-1");
});

browserTest("Cancel or Back withdraws an approval that waits behind a sync, or says that it is too late", async () => {
  const { p } = await holding();
  const page = await shared.open(await shared.serve([p]), gateOf(p));
  async function approveAndCancel(meanwhile, cancel = (dialog) => button(dialog, "Cancel").click()) {
    const dialog = await opened(page, "Approve all");
    await button(dialog, "Approve 3 changes").click();
    await meanwhile();
    await cancel(dialog);
  }
  await withLease(shared.project.store, await p.id(), {}, async () => {
    const tab = (name) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name }).click();
    await tab("Runs");
    await tab("Safety Gate");
    for (const cancel of [undefined, () => page.goBack()]) {
      const answer = page.waitForResponse((response) => /mutation Approve/.test(response.request().postData()));
      await approveAndCancel(async () => {}, cancel);
      await sees(page, "Withdrawn. Nothing was decided.");
      expect(await (await answer).text()).toContain("WITHDRAWN");
    }
    await page.goForward();
  });
  expect(await pays(p)).toEqual([1, 1, 1]);

  // The approval arrives, and its answer doesn't.
  await page.route("**/graphql", (route) =>
    /mutation Approve/.test(route.request().postData()) ? route.fetch().then(() => route.abort()) : route.continue(),
  );
  await approveAndCancel(() => eventually(async () => expect(await pays(p)).toEqual([20, 40, 60])));
  await sees(page, "it can't be withdrawn");
  await page.getByRole("link", { name: "Runs" }).click();
  await page.getByText("it can't be withdrawn").waitFor({ state: "hidden" });
});

browserTest("Approve all covers the withheld changes that it opened with, through a rejection and a sync", async () => {
  const { p, held } = await holding();
  await p.reject(held, { only: { keys: ["1"] } });
  const page = await shared.open(await shared.serve([p]), `${gateOf(p)}?state=WITHHELD`);
  const dialog = await opened(page, "Approve all");
  await covered(dialog).toEqual(["1"]);
  await p.reject(held, { only: { keys: ["2"] } });
  await p.sync();
  await sees(dialog, "A newer run has superseded this one");
  await sees(page, "2 changes withheld");
  await button(dialog, "Approve 1 change").click();
  await sees(page, "Approved, and delivered");
  expect(await pays(p)).toEqual([20, 1, 1]);
});

browserTest("a dialog lists the ticks that a search hides, and the column hold that goes along", async () => {
  const { p } = await holding(
    HOLD_PAY,
    numbered(3, () => ({ pay: 1, note: "a" })),
  );
  const page = await shared.open(await shared.serve([p]), gateOf(p));
  await page.getByLabel("Select this page").check();
  await page.getByLabel("Search keys and values").fill("40");
  await changedKeys(page).toEqual(["2"]);
  const dialog = await opened(page, "Reject selected");
  await covered(dialog).toEqual(["1", "2", "3"]);
  await sees(dialog, /"note" is gone from the source\. This doesn't stop the change to the column/);
});

browserTest("a hold's reasons follow the source, and a run shows its work and who cancelled it", async () => {
  const p = await createPipeline(shared.project, { to: anyDestination, key: "id" });
  await p.sync(numbered(40));
  await p.sync([]);
  const server = await shared.serve([p]);
  const page = await shared.open(server, gateOf(p));
  await sees(page, "40 changes held for review");
  const { run } = await p.sync(numbered(25));
  await sees(page, "15 changes held for review");
  await texts(page.getByRole("list", { name: "Reasons" }).getByRole("listitem")).toEqual([
    "15 of 40 rows would be deleted (limit 10%)",
  ]);
  expect(await page.getByRole("region", { name: "Review" }).textContent()).not.toMatch(/no rows|40 of 40/);
  await p.approve({ run });
  await shared.project.store.sql`update rowtrail.runs set stage_milliseconds = '{"STAGING": 61000}' where id = ${run}`;
  const { triggerSync } = await server.data(
    `mutation { triggerSync(pipeline: "${p.name}") { run { id triggeredBy } } }`,
  );
  await server.data(`mutation { cancelRun(run: "${triggerSync.run.id}") { run { id } } }`);
  await page.goto(`/pipelines/${p.name}/runs`);
  await sees(page, `Cancelled by ${triggerSync.run.triggeredBy}`);
  await sees(page.getByRole("listitem").filter({ hasText: run.slice(0, 8) }), /1 ?min/);
});

browserTest("ticks outlast a look at a row's history, and the last page gives way to the one before", async () => {
  const p = await createPipeline(shared.project, { to: anyDestination, key: "id", gate: { mode: "manual" } });
  await p.sync(numbered(102));
  const page = await shared.open(await shared.serve([p]), gateOf(p));
  const review = page.getByRole("region", { name: "Review" });
  await button(review, "Next").click();
  await sees(review, "51–100 of 102");
  await button(review, "Next").click();
  await sees(review, "101–102 of 102");
  await page.getByLabel("Select this page").check();
  await review.locator(".change a").first().click();
  await review.waitFor({ state: "hidden" });
  await page.goBack();
  await sees(page, "2 selected");
  await button(await opened(page, "Approve selected"), "Approve 2 changes").click();
  await sees(review, "51–100 of 100");
  await page.getByText("2 selected").waitFor({ state: "hidden" });
  expect(await p.destination()).toHaveLength(2);
});

browserTest("a banner goes with its cause, and a new key is a change of its own", async () => {
  const { p } = await holding();
  const page = await shared.open(await shared.serve([p]), gateOf(p));
  await sees(page, "3 changes held for review");
  await p.sync("not JSON");
  await sees(page, "The last run failed");
  await p.sync(paid(20, 41, 61));
  await sees(page, "Another run has taken this one's place");
  await p.sync(paid(21, 41, 61));
  await texts(page.locator(".is")).toEqual(["41", "61", "21"]);
  await texts(page.locator(".notice")).toEqual([]);

  await p.configure({ key: "no" });
  await p.sync(paid(1, 1, 1).map((row) => ({ ...row, no: `n${row.id}` })));
  await sees(page.getByRole("list", { name: "Changes to columns" }), /New key The key has changed from "id" to "no"$/);
  await sees(await opened(page, "Reject all"), "Nothing is delivered under the new key");
});
