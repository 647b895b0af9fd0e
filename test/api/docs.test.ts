import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createPipeline } from "../support/pipeline.js";
import { rowsOf, servedProject } from "./helpers.js";

// On the embedded store, which is what a reader of the manual starts with.
const shared = servedProject({ embedded: true });

const manual = readFileSync(new URL("../../docs/api.md", import.meta.url), "utf8");
const examples = [...manual.matchAll(/```graphql\n(.*?)```/gs)].map(([, query]) => query);

test("every example in the manual runs, in order, and finds something", async () => {
  const rules = [{ name: "credit", action: "hold", kinds: ["UPDATE"], columns: ["credit"] }];
  const pipeline = await createPipeline(shared.project, { name: "customers", key: "id", to: "json", gate: { rules } });
  await pipeline.sync(rowsOf(50, () => ({ credit: 1 })));
  await pipeline.sync(rowsOf(51, () => ({ credit: 1 })));
  const { run } = await pipeline.sync(rowsOf(51, (id) => ({ credit: id > 40 ? 2 : 1 })));
  const server = await shared.serve([pipeline]);
  const { cursor } = (await server.data("{ pipelines { events { nodes { cursor } } } }")).pipelines[0].events.nodes[0];
  expect(examples.length).toBeGreaterThan(8);
  for (const query of examples) {
    const result = query.startsWith("subscription")
      ? (await server.overWebSocket(query, { run, after: cursor }).next()).value
      : await server.ask(query, { run });
    expect(result.errors, query).toBeUndefined();
    const [answer] = Object.values(result.data);
    expect(answer.userErrors ?? [], query).toEqual([]);
    expect(Object.values(answer), query).not.toContain(null);
    expect(JSON.stringify(answer), query).not.toContain('"nodes":[]');
  }
});
