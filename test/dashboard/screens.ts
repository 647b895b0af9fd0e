// What every screen must pass.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect } from "vitest";
import { WIDE } from "./browser.js";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");
export const PHONE = { width: 390, height: 844 };

/** Waits until nothing on the page is loading. */
export const settled = (page) =>
  page.waitForFunction(
    () =>
      document.querySelector("h1, h2, .graphiql-container") && !document.querySelector(".skeleton, [aria-busy=true]"),
  );

async function axeFaults(page, runOnly = undefined) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(AXE);
  return page.evaluate(async (runOnly) => {
    const { violations } = await axe.run({ runOnly, resultTypes: ["violations"], preload: false });
    return violations.flatMap(({ id, nodes }) => nodes.slice(0, 3).map(({ html }) => `${id}: ${html.slice(0, 140)}`));
  }, runOnly);
}

/** Runs in the page. A link within a sentence may be small, and a box is pressed through its label. */
function phoneFaults() {
  const { scrollWidth, clientWidth } = document.documentElement;
  const scope = document.querySelector("dialog[open]") ?? document.body;
  const small = [...scope.querySelectorAll("a[href], button, input, select, summary")].filter((control) => {
    if (!control.checkVisibility() || control.matches(":is(p, h1, .notice-text) a:not(.button)")) return false;
    if (getComputedStyle(control).clipPath !== "none") return false;
    const { width, height } = (control.closest("label") ?? control).getBoundingClientRect();
    return Math.min(width, height) < 43.5;
  });
  return [
    ...(scrollWidth > clientWidth ? [`It scrolls sideways, to ${scrollWidth} pixels`] : []),
    ...small.slice(0, 5).map((control) => `Too small to touch: ${control.outerHTML.slice(0, 140)}`),
  ];
}

/** Runs in the page: what reacts to a click or looks so, and can't take the keyboard's focus. */
function keyboardFaults() {
  const CONTROLS = "a[href], button, input, select, textarea, summary, [tabindex='0']";
  const scope = document.querySelector("dialog[open]") ?? document.body;
  const isClicked = (element) =>
    Object.entries(element).some(([name, props]) => name.startsWith("__reactProps") && props.onClick) ||
    getComputedStyle(element).cursor === "pointer";
  return [...scope.querySelectorAll("*")]
    .filter((element) => element.checkVisibility() && !element.disabled)
    .filter((element) =>
      element.matches(CONTROLS)
        ? element.tabIndex < 0 && !element.parentElement.querySelector("[tabindex='0']")
        : isClicked(element) && !element.closest(`${CONTROLS}, label`) && !element.querySelector(CONTROLS),
    )
    .slice(0, 5)
    .map((element) => `Out of the keyboard's reach: ${element.outerHTML.slice(0, 140)}`);
}

/**
 * Checks what the page shows now, wide and light and then on a phone in the dark. With SCREENSHOTS set to a folder, it
 * leaves a picture of each there.
 */
export async function checkScreen(page, name, { except = /^$/ } = {}) {
  async function picture(kind) {
    const { SCREENSHOTS } = process.env;
    if (!SCREENSHOTS) return;
    const fullPage = (await page.getByRole("dialog").count()) === 0;
    await page.screenshot({ path: join(SCREENSHOTS, `${name}-${kind}.png`), fullPage });
  }
  await settled(page);
  const faults = [...(await axeFaults(page)), ...(await page.evaluate(keyboardFaults))];
  await picture("wide");
  await Promise.all([page.setViewportSize(PHONE), page.emulateMedia({ colorScheme: "dark" })]);
  // The rules whose results depend on the theme or the width.
  faults.push(...(await axeFaults(page, ["color-contrast", "link-in-text-block", "scrollable-region-focusable"])));
  faults.push(...(await page.evaluate(phoneFaults)));
  await picture("phone");
  await Promise.all([page.setViewportSize(WIDE), page.emulateMedia({ colorScheme: "light" })]);
  expect
    .soft(
      faults.filter((fault) => !except.test(fault)),
      name,
    )
    .toEqual([]);
}
