import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../scripts/project.js";
import { importStore } from "../../src/store/index.js";
import { servedProject } from "./helpers.js";
import { read, verdicts } from "./story-helpers.js";

const shared = servedProject();

test("a store from 1.0.0 tells what its decisions covered, as far as it knows, and what was delivered", async () => {
  await importStore(shared.project.store, join(root, "test/fixtures/release/1.0.0/store.backup"));
  const [server, staff] = [await shared.serve([]), { name: "staff" }];
  const { nodes } = await read(
    server,
    staff,
    "decisions(first: 4) { nodes { verdict changesNoLongerKept changes { nodes { key } } } }",
  );
  expect(
    nodes.map((each) => [each.verdict, each.changes.nodes.map(({ key }) => key.id), each.changesNoLongerKept]),
  ).toEqual([
    ["HELD", [3], 0],
    ["APPROVED", [6], 0],
    ["REJECTED", [2], 0],
    ["HELD", [], 1],
  ]);
  const story = await read(server, staff, "rowHistory(key: 2) { nodes { decisions { verdict decidedBy } } }");
  expect(verdicts(story.nodes.at(-1).decisions)).toEqual(["REJECTED reviewer"]);
  const delivered = await read(
    server,
    staff,
    "deliveredChanges(key: 6) { nodes { change { kind } decision { verdict } } }",
  );
  expect(delivered.nodes).toEqual([{ change: { kind: "ADD" }, decision: { verdict: "APPROVED" } }]);
});
