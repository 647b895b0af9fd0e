import { expect } from "vitest";
import { rowsOf } from "../api/helpers.js";
import { anyDestination, createPipeline } from "../support/pipeline.js";
import { browserTest, button, dashboardProject, sees, texts } from "./browser.js";

const shared = dashboardProject();
const hasFocus = (locator) => locator.and(locator.page().locator(":focus")).waitFor();

browserTest("ticked rows are approved from where they were ticked, and Tab then goes on from the review", async () => {
  const pipeline = await createPipeline(shared.project, { to: anyDestination, key: "id", gate: { mode: "manual" } });
  await pipeline.sync(rowsOf(30));
  const page = await shared.open(await shared.serve([pipeline]), `/pipelines/${pipeline.name}/gate`);
  await button(page, "Inserts 30").waitFor();
  await page.getByLabel("Select 2", { exact: true }).press("Space");
  await texts(page.locator(".change:has(:checked) .badge").first()).toEqual(["+Insert"]);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await hasFocus(button(page, "Approve selected"));
  await page.keyboard.press("Enter");
  await button(page, "Approve 1 change").press("Enter");
  await sees(page, "29 changes held for review");
  await sees(page, "Approved, and delivered");
  expect(await pipeline.destination()).toEqual([{ id: 2, name: "row 2" }]);
  await hasFocus(page.locator(".page.content"));
  await page.getByRole("link", { name: "Safety Gate 29" }).waitFor();
  await page.getByRole("region", { name: "Sync in progress" }).waitFor({ state: "hidden" });
  await page.keyboard.press("Tab");
  await hasFocus(page.getByRole("region", { name: "Review" }).getByRole("link").first());
});

browserTest("the focus stays on a control that is used up, and in a field that is submitted", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", staging: { chunkSize: 110 } });
  await pipeline.sync(rowsOf(112));
  const page = await shared.open(await shared.serve([pipeline]), `/pipelines/${pipeline.name}/snapshots/1`);
  await button(page, "Next").press("Enter");
  await sees(page, "101–112 of 112 rows");
  await hasFocus(page.getByRole("button", { name: "Next", exact: true, disabled: true }));
  const lastPage = page.url();
  await page.keyboard.press("Enter");
  expect(page.url()).toBe(lastPage);

  const chunk = page.getByRole("textbox", { name: "Go to chunk" });
  await chunk.fill("9");
  await chunk.press("Enter");
  await sees(page, "111–112 of 112 rows");
  await hasFocus(chunk);

  await page.getByRole("link", { name: "111" }).press("Enter");
  await hasFocus(page.locator(".page.content"));
  const key = page.getByRole("textbox", { name: "id" });
  await key.fill("7");
  await key.press("Enter");
  await sees(page, "row 7");
  await hasFocus(key);
  await page.goBack();
  await sees(page, "row 111");
  expect(await key.inputValue()).toBe("111");
});
