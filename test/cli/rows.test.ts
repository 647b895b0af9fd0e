import { expect, test } from "vitest";
import { createGroup } from "../support/group.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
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

test.runIf(hasPostgres)("a group's purged moments are listed, and compared under one header", async () => {
  const project = await forThisTest(createProject());
  const schema = `create table a (id int primary key, n int); create table b (x text, y int, n int, primary key (x, y));
    insert into a values (1, 1), (2, 2); insert into b values ('p,q', 1, 1)`;
  const gate = { rules: [{ name: "high", action: "hold", kinds: ["DELETE"] }] };
  const g = await forThisTest(createGroup(project, schema, { name: "g", staging: { retention: 1 }, gate }));
  for (const statements of ["", "delete from a where id = 1; update b set n = 2", ""]) await g.sync(statements);
  const [listed, source, destination] = await Promise.all(
    ["snapshots g --changed --json", "compare g 1 2 --csv", "compare g 1 3 --side destination --json"].map((words) =>
      rowtrail(project, words),
    ),
  );
  expect(listed.lines()).toMatchObject([{ number: 2, retained: false, tables: 2 }, { number: 1 }]);
  expect(source.stdout.split("\n").slice(1)).toEqual([
    "g.a,DELETE,1,id,1,",
    "g.a,DELETE,1,n,1,",
    'g.b,UPDATE,"x=""p,q"",y=1",n,1,2',
    "",
  ]);
  expect(destination.lines().at(-1)).toMatchObject({ group: "g", stats: { inserts: 0, updates: 1, deletes: 0 } });
});
