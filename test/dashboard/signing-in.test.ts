import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect } from "vitest";
import { rowsOf, subscribed } from "../api/helpers.js";
import { startWorkerProcess } from "../crash/processes.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProvider } from "../support/provider.js";
import { browserTest, button, changedKeys, dashboardProject, sees, signIn, TOKENS, texts } from "./browser.js";

const shared = dashboardProject();
const PREFIX = "/tools/rowtrail";
let provider;

beforeAll(async () => {
  provider = await createProvider({
    ann: { groups: ["approver", "operator"] },
    bo: { groups: ["shop", "reader"] },
    cy: {},
  });
});
afterAll(() => provider.close());

/** A reverse proxy as most are set up: it takes the prefix off, names the server as the host, and knows no other path. */
async function startProxy() {
  const proxy = { target: undefined, strays: [] };
  const passed = ({ url, headers }) => {
    if (!url.startsWith(`${PREFIX}/`)) proxy.strays.push(url);
    const { hostname, port, host } = new URL(proxy.target);
    return { host: hostname, port, path: url.slice(PREFIX.length), headers: { ...headers, host } };
  };
  const server = createServer((incoming, response) => {
    const onward = request({ ...passed(incoming), method: incoming.method }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward).on("error", () => response.destroy());
  }).on("upgrade", (incoming, socket) => {
    const { host, port, path, headers } = passed(incoming);
    const onward = connect(port, host);
    onward.write(
      `GET ${path} HTTP/1.1\r\n${Object.entries(headers)
        .map((pair) => `${pair.join(": ")}\r\n`)
        .join("")}\r\n`,
    );
    for (const [from, to] of [
      [socket, onward],
      [onward, socket],
    ])
      from.on("error", () => to.destroy()).pipe(to);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  shared.defer(() => server.close().closeAllConnections());
  // To a browser, localhost is another site than the provider's 127.0.0.1.
  return Object.assign(proxy, { url: `http://localhost:${server.address().port}`, others: [provider.issuer] });
}

async function signOn(page, login) {
  await button(page, "Continue with single sign-on").click();
  await page.getByLabel("Login").fill(login);
  await button(page, "Continue").click();
}

async function tab(page, path) {
  const other = await page.context().newPage();
  await other.goto(path);
  return other;
}

async function showsNothing(...pages) {
  for (const page of pages) {
    await sees(page, "Sign in to Rowtrail");
    expect(await page.content()).not.toMatch(/row 1|RowHistory/);
    await expect.poll(() => page.title()).toBe("Sign in · Rowtrail");
  }
}

/** A tab of GraphiQL with a row's values in its result. */
async function explorerTab(page, path) {
  const explorer = await tab(page, path);
  await sees(explorer, "What happened to");
  await button(explorer, /^Execute query/).click();
  await sees(explorer.getByRole("region", { name: "Result Window" }), "row 1");
  return explorer;
}

browserTest("a remembered token ends in every tab, when it is removed and when one tab signs out", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  await pipeline.sync(rowsOf(2));
  const server = await shared.serve([pipeline], { tokens: TOKENS });
  const page = await shared.open(server, `/pipelines/${pipeline.name}`);
  async function remember(token) {
    await page.getByLabel("Remember on this device").check();
    await signIn(page, token);
    await sees(page, "row 1");
    return explorerTab(page, "/graphql");
  }
  const explorer = await remember("reader-token");
  await server.reconfigure({ ...server.config, api: { tokens: TOKENS.filter(({ role }) => role !== "reader") } });
  await showsNothing(page, explorer);
  await explorer.close();

  const tabs = [await remember("admin-token"), await tab(page, `/pipelines/${pipeline.name}`)];
  await sees(tabs[1], "row 1");
  await button(page, "Sign out").click();
  await showsNothing(page, ...tabs);
  await subscribed(server, 0);
  await tabs[1].reload();
  await showsNothing(tabs[1]);
});

browserTest("behind a proxy, two people sign in and approve what a separate worker has held", async ({ skip }) => {
  if (!hasPostgres) skip("A separate worker needs a Postgres store");
  const gate = { approvals: 2, rules: [{ name: "edits", action: "hold", kinds: ["UPDATE"] }] };
  const pipeline = await createPipeline(shared.project, { to: "json", key: "id", gate });
  await pipeline.sync(rowsOf(2));
  shared.project.write(
    `${pipeline.name}_in.json`,
    JSON.stringify(rowsOf(2, (id) => (id === 2 ? { name: "oak" } : {}))),
  );
  const names = async () => (await pipeline.destination()).map(({ name }) => name);
  const other = await createPipeline(shared.project, { to: "json", key: "id", gate: { mode: "manual" } });
  await other.sync(rowsOf(1));
  await pipeline.configure();
  const proxy = await startProxy();
  const oidc = provider.settings();
  oidc.roles.push({ claim: "groups", value: "shop", role: "approver", pipelines: [pipeline.name] });
  const server = await shared.serve([pipeline], { api: { oidc, publicUrl: proxy.url + PREFIX } });
  proxy.target = server.url;
  await startWorkerProcess(shared.project);
  const home = `${PREFIX}/pipelines/${pipeline.name}`;
  async function approve(page) {
    await changedKeys(page).toEqual(["2"]);
    await button(page, "Approve all").click();
    await button(page.getByRole("dialog"), /^Approve/).click();
    await page.getByRole("dialog").waitFor({ state: "hidden" });
  }

  const ann = await shared.open(proxy, `${home}/gate`);
  await signOn(ann, "ann");
  await sees(ann, "Nothing waits for review");
  await sees(ann, /^Live$/);
  expect([ann.url(), await ann.evaluate(() => document.cookie)]).toEqual([`${proxy.url}${home}/gate`, ""]);
  await button(ann, "Sync now").click();
  await approve(ann);
  await sees(ann, "Approved 1 of 2, by sso:ann@example.com");
  expect(await names()).toEqual(["row 1", "row 2"]);

  const bo = await shared.open(proxy, `${home}/gate`);
  await signOn(bo, "cy");
  await sees(bo, "Your account has no role in Rowtrail");
  await bo.context().clearCookies({ domain: "127.0.0.1" });
  await signOn(bo, "bo");
  await approve(bo);
  expect(await button(bo, "Sync now").count()).toBe(0);
  await sees(bo, "Syncing needs the role operator or admin.");
  await sees(ann, "Nothing waits for review");
  expect(await names()).toEqual(["row 1", "oak"]);
  const past = ann.getByRole("region", { name: "Past decisions" }).getByRole("listitem");
  for (const person of ["ann", "bo"])
    await texts(past).toContainEqual(expect.stringContaining(`sso:${person}@example.com`));

  await bo.goto(`${PREFIX}/pipelines/${other.name}/gate`);
  await sees(bo, `Approving or rejecting needs the role approver or admin on ${other.name}.`);
  expect(await button(bo, /^Approve/).count()).toBe(0);

  await ann.getByRole("link", { name: "Staging" }).click();
  await button(ann, "Export CSV").click();
  const [download] = await Promise.all([ann.waitForEvent("download"), button(ann, "Export").click()]);
  expect(await text(await download.createReadStream())).toContain("2,oak");
  const explorer = await explorerTab(ann, `${PREFIX}/graphql`);
  await button(ann, "Sign out").click();
  await showsNothing(ann, explorer);
  // The provider still knows her, and must ask all the same.
  await button(ann, "Continue with single sign-on").click();
  await ann.getByLabel("Login").waitFor();

  await shared.project.store.sql`update rowtrail.sessions set expires_at = now()`;
  await sees(bo, "Your session has ended");
  await showsNothing(bo);
  expect(proxy.strays).toEqual([]);
});
