import { expect, test } from "vitest";
import { forThisTest, people, peopleProject, rowtrail } from "./command.js";

test("rows, export, compare and snapshots reach purged moments, on either side", async () => {
  const gate = { rules: [{ name: "updates", action: "hold", kinds: ["UPDATE"] }] };
  const project = await forThisTest(peopleProject({ staging: { retention: 1 }, gate }));
  const later = [{ id: 1, name: "Zoë\x1b" }, ...people(4).slice(1)];
  for (const rows of [people(3), later, later]) await project.sync(rows);
  const run = (words, ...more) => rowtrail(project, [...words.split(" "), ...more]);
  const today = new Date().toISOString().slice(0, 10);

  const table = await run(`rows people --at ${today} --limit 1 --where`, "id < 3 and name is not null");
  expect(table.stdout).toMatch(/^people, snapshot 3 of .* UTC\nid {2}name\n1 {3}"Zoë\\u001b"\nThese are the first 1\./);
  expect((await run("rows people --side destination --json")).lines()).toEqual(people(4));
  expect((await run("export people 1 --where id>2")).stdout).toBe("id,name\n3,person 3\n");
  expect((await run(`compare people 1 ${today} --side destination --csv`)).stdout).toBe(
    "pipeline,change,key,column,before,after\npeople,ADD,4,id,,4\npeople,ADD,4,name,,person 4\n",
  );
  expect((await run("snapshots people --changed --json")).lines()).toMatchObject([
    { number: 2, retained: false },
    { number: 1, retained: false },
  ]);
  expect(await run("rows people --count --where name=Zoë")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("single quotes"),
  });
});
