import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { verify } from "../../src/audit/index.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { expectIntact, HOLD_PAY, saveTables, tamperWith } from "./support.js";

let project;
let putBack;

// A rule approves run 1. A person releases run 2's column hold. Run 3 has one for `team`, holds key 3 and withholds 1 and 2.
beforeAll(async () => {
  project = await createProject();
  const gate = { rules: [...HOLD_PAY.rules, { name: "new", action: "approve", kinds: ["ADD"] }] };
  const p = await createPipeline(project, { to: "json", gate });
  await p.sync(numbered(3, () => ({ pay: 1, team: "north", desk: "left" })));
  await p.approve(await p.sync(numbered(3, () => ({ pay: 1, team: "north" }))));
  await p.reject(await p.sync(numbered(3, () => ({ pay: 2 }))), { only: { keys: ["1", "2"] } });
  await expectIntact(project);
  putBack = await saveTables(project);
});
afterEach(() => putBack());
afterAll(() => project.close());

const holds = (value, snapshot) => `update plans set column_holds = ${value} where gate_order = ${snapshot}`;
const reasons = (value, state) => `update plan_groups set reasons = '${value}' where state = '${state}'`;
const gone = (column) => `'${JSON.stringify([{ column, reason: `The column "${column}" is gone from the source` }])}'`;

const HOLDS = /run [-0-9a-f]{36}: The plan was altered in "column_holds"/;
const REASONS = /run [-0-9a-f]{36}: The group of changes was altered in "reasons"/;

const WAYS = {
  "a removed column hold": [holds("'[]'", 3), HOLDS],
  "a column hold with another reason": [holds(gone("pay"), 3), HOLDS],
  "a column hold in a run that had none": [holds(gone("team"), 1), HOLDS],
  "a column hold that is back after its release": [holds(gone("desk"), 2), HOLDS],
  "column holds that are no list": [holds("'null'", 3), HOLDS],
  "another reason for a hold": [reasons('["Routine"]', "HELD"), REASONS],
  "a hold without reasons": [reasons("[]", "HELD"), REASONS],
  "reasons that are no list": [reasons("null", "HELD"), REASONS],
  "another reason for what was rejected": [reasons('["Routine"]', "WITHHELD"), REASONS],
  "another reason for a rule's approval": [reasons('["Routine"]', "DELIVERED"), REASONS],
  "a withheld change deleted along with its count": [
    `delete from plan_entries where key = '1' and group_id in (select id from plan_groups where state = 'WITHHELD');
      update plan_groups set count = 1 where state = 'WITHHELD'`,
    /run .* The group of changes was altered in "count".* 1, and the log says 2/,
  ],
};

test.each(Object.entries(WAYS))("verify names %s", async (_name, [statements, message]) => {
  await tamperWith(project, statements);
  const { problems } = await verify(project.store);
  expect(problems.map((problem) => problem.message)).toEqual([expect.stringMatching(message)]);
});
