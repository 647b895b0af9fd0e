import { afterAll, afterEach, beforeAll, expect, vi } from "vitest";
import { createProject } from "../support/project.js";
import { createServer } from "../support/server.js";

export const rowsOf = (count, row = (_id) => ({})) =>
  Array.from({ length: count }, (_, index) => ({ id: index + 1, name: `row ${index + 1}`, ...row(index + 1) }));

/** A project for the file's tests, and `serve`, whose servers close after each test. */
export function servedProject(options) {
  const servers = [];
  const shared = {
    project: undefined,
    async serve(pipelines, { tokens = [], api = {}, ...settings } = {}) {
      const { directory, configPath: path } = shared.project;
      const config = {
        path,
        directory,
        pipelines: pipelines.map((each) => each.config),
        groups: [],
        order: [],
        api: { tokens, ...api },
      };
      servers.push(await createServer(shared.project, config, settings));
      return servers.at(-1);
    },
  };
  beforeAll(async () => {
    shared.project = await createProject(options);
  });
  afterEach(() => Promise.all(servers.splice(0).map((server) => server.close())));
  afterAll(() => shared.project.close());
  return shared;
}

/** The data of a subscription's next results. */
export async function take(results, count) {
  const taken = [];
  while (taken.length < count) {
    const { value, done } = await results.next();
    if (done || value.errors) throw new Error(`The subscription ended early: ${JSON.stringify(value)}`);
    taken.push(Object.values(value.data)[0]);
  }
  return taken;
}

export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

export const subscribed = (server, count) => eventually(() => expect(server.subscribers()).toBe(count));

/** Every node of a connection, and how many pages that took. `query` has the variable $after. */
export async function allPages(client, query, connectionIn) {
  const nodes = [];
  for (let pages = 1, after = null; ; pages++) {
    const page = connectionIn(await client.data(query, { after }));
    nodes.push(...page.nodes);
    if (!page.pageInfo.hasNextPage) return { nodes, pages };
    after = page.pageInfo.endCursor;
  }
}
