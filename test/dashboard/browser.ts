import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { findChromium, launchChromium } from "../../scripts/chromium.js";
import { program, root } from "../../scripts/project.js";
import { createProject } from "../support/project.js";
import { createServer } from "../support/server.js";

const PATIENCE = 30_000;
export const WIDE = { width: 1280, height: 900 };

const executablePath = findChromium();

export const browserTest = executablePath
  ? test
  : (name) => test(name, ({ skip }) => skip("There is no Chromium on the PATH"));

/** Vite builds a project one at a time, so the first file of a test run builds, and the others wait for it. */
async function builtDashboard() {
  const directory = join(process.env.ROWTRAIL_BUILD, "dashboard");
  const report = `${directory}.json`;
  const first = mkdirSync(directory, { recursive: true }) !== undefined;
  if (first) {
    const args = [program("vite"), "build", "--config", "src/dashboard/vite.config.ts", "--outDir", directory];
    const env = { ...process.env, NODE_ENV: "production" };
    const { status, stderr } = spawnSync(process.execPath, args, { cwd: root, env, encoding: "utf8" });
    writeFileSync(report, JSON.stringify({ status, stderr }));
  }
  const { status, stderr } = await vi.waitFor(() => JSON.parse(readFileSync(report, "utf8")), { timeout: 100_000 });
  if (status !== 0) throw new Error(`The dashboard didn't build:\n${stderr}`);
  return directory;
}

export const TOKENS = ["admin", "approver", "reader", "monitor"].map((role) => ({
  name: `${role}-1`,
  role,
  token: `${role}-token`,
}));

/**
 * A project and a browser for a file's tests. A test fails if its page throws, opens an alert, breaks the
 * Content-Security-Policy or asks another host for anything.
 */
export function dashboardProject() {
  let browser;
  let dashboardDirectory;
  const cleanups = [];
  const faults = [];
  const shared = {
    project: undefined,
    /** Runs after the test, in reverse order. */
    defer: (cleanup) => cleanups.unshift(cleanup),
    async serve(pipelines, { tokens = [], groups = [], api = {}, ...options } = {}) {
      const { directory, configPath: path } = shared.project;
      const config = {
        path,
        directory,
        pipelines: pipelines.map((each) => each.config),
        groups,
        order: [],
        api: { tokens, ...api },
      };
      const server = await createServer(shared.project, config, { dashboardDirectory, ...options });
      shared.defer(server.close);
      return { ...server, config };
    },
    /** `server.others` are further origins that the page may go to. */
    async open(server, path, role) {
      const context = await browser.newContext({ baseURL: server.url, viewport: WIDE, reducedMotion: "reduce" });
      shared.defer(() => context.close());
      context.setDefaultTimeout(PATIENCE);
      const origins = [server.url, ...(server.others ?? [])];
      context.on("weberror", (error) => faults.push(error.error().message));
      context.on("dialog", (dialog) => faults.push(`alert: ${dialog.message()}`) && dialog.dismiss());
      context.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
      context.on(
        "request",
        (request) => !origins.includes(new URL(request.url()).origin) && faults.push(request.url()),
      );
      const page = await context.newPage();
      await page.goto(path);
      if (role) await signIn(page, `${role}-token`);
      return page;
    },
  };
  if (!executablePath) return shared;
  beforeAll(async () => {
    dashboardDirectory = await builtDashboard();
    [browser, shared.project] = await Promise.all([launchChromium(), createProject()]);
  });
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0)) await cleanup();
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(() => Promise.all([browser?.close(), shared.project?.close()]));
  return shared;
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: typeof name === "string" });

export const sees = (scope, text) => scope.getByText(text).first().waitFor();

/** The texts of what a locator finds, to be matched until they are right. */
export const texts = (locator) => expect.poll(() => locator.allTextContents(), { timeout: PATIENCE });

export const changedKeys = (page) => texts(page.getByRole("list", { name: "Changes" }).getByRole("link"));

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}
