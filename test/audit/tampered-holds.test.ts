import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { verify } from "../../src/audit/index.js";
import { COLUMN_REASON } from "../../src/audit/verify/reasons.js";
import { columnHolds, sampleOf } from "../../src/gate/index.js";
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

const holds = (value, snapshot) => `update runs set column_holds = ${value} where snapshot = ${snapshot}`;
const reasons = (value, state) => `update plan_groups set reasons = '${value}' where state = '${state}'`;
const gone = (column) => `'${JSON.stringify([{ column, reason: `The column "${column}" is gone from the source` }])}'`;

const WAYS = {
  "a removed column hold": [holds("'[]'", 3), /snapshot 3, run .* A column hold was removed/],
  "a column hold with another reason": [holds(gone("pay"), 3), /snapshot 3, run .* A column hold was altered/],
  "a column hold in a run that had none": [holds(gone("team"), 1), /snapshot 1, run .* A column hold was altered/],
  "a column hold that is back after its release": [holds(gone("desk"), 2), /snapshot 2, run .* column hold was alt/],
  "column holds that are no list": [holds("'null'", 3), /A column hold was altered/],
  "another reason for a hold": [reasons('["Routine"]', "HELD"), /The reasons of HELD changes were altered/],
  "a hold without reasons": [reasons("[]", "HELD"), /The reasons of HELD changes were altered/],
  "reasons that are no list": [reasons("null", "HELD"), /The reasons of HELD changes were altered/],
  "another reason for what was rejected": [reasons('["Routine"]', "WITHHELD"), /reasons of WITHHELD changes were/],
  "another reason for a rule's approval": [reasons('["Routine"]', "DELIVERED"), /reasons of DELIVERED changes were/],
  "a withheld change deleted along with its count": [
    `delete from plan_entries where key = '1' and group_id in (select id from plan_groups where state = 'WITHHELD');
      update plan_groups set count = 1 where state = 'WITHHELD'`,
    /snapshot 3, run .* Withheld changes were removed/,
  ],
};

test.each(Object.entries(WAYS))("verify names %s", async (_name, [statements, message]) => {
  await tamperWith(project, statements);
  const { problems } = await verify(project.store);
  expect(problems.map((problem) => problem.message)).toEqual([expect.stringMatching(message)]);
});

test("verify knows each of the column guard's reasons by its words", () => {
  const column = (name, type, filled) => ({ name, type, inferred: false, filled });
  const approved = ["gone", "retyped", "emptied", "thinned"].map((name) => column(name, "text", 1_000));
  const now = [column("retyped", "integer", 1), column("emptied", "text", 0), column("thinned", "text", 2)];
  const fillings = sampleOf(0, 1_000, approved).columns;
  const found = columnHolds(approved, now, {
    sourceRows: 1_000,
    fillings,
    settled: [],
    isCleared: () => true,
    exempt: [],
  });
  expect(found.map(({ reason }) => COLUMN_REASON.test(reason))).toEqual([true, true, true, true]);
});
