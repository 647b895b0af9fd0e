import { expect, test } from "vitest";
import { forThisTest, people, peopleProject, rowtrail } from "./command.js";

test("revert lists the rows that have changed since, and restore takes a label", async () => {
  const project = await forThisTest(peopleProject());
  const run = (words) => rowtrail(project, words);
  await project.sync(people(2));
  const { id } = await project.sync(people(2, { name: "bad" }));
  await project.sync([...people(1, { name: "bad" }), { id: 2, name: "later" }]);
  const listed = /~ UPDATE id=2 .*The same cells have changed since.*\n +name +"later" → "person 2"\n/;

  const held = await run(`revert ${id.slice(0, 8)}`);
  expect(held).toMatchObject({
    status: 3,
    stdout: expect.stringMatching(/^people: held; 1 update; 1 held; 1 withheld\n/),
  });
  expect(held.stdout).toMatch(listed);
  const [, reverting] = /rowtrail approve (\S+) --withheld\nThe schedule is paused/.exec(held.stdout);
  const [review, withheld, runs] = await Promise.all(
    ["review people", "review people --withheld", "runs people --json", "pin people 3 --label close"].map(run),
  );
  expect(review.stdout).toMatch(/It reverts run .*withholds 1 row .*review people --withheld/s);
  expect(withheld.stdout).toMatch(/The same cells have changed since.*UPDATE id=2/s);
  expect(runs.lines()[0]).toMatchObject({ run: reverting, restoredSnapshot: null, revertedRun: id });

  expect(await run(`approve ${reverting}`)).toMatchObject({ status: 0 });
  expect(await run(`approve ${reverting} --withheld`)).toMatchObject({ status: 0 });
  expect(project.copy()).toEqual(people(2));
  expect((await run("restore people close")).stdout).toContain("It restores snapshot 3");
});
