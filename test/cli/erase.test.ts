import { expect, test } from "vitest";
import { forThisTest, people, peopleProject, rowtrail, start, TERMINAL } from "./command.js";

test("erase shows what it would do, asks on a terminal, and readmit takes a wrong key back", async () => {
  const project = await forThisTest(peopleProject());
  await project.sync(people(4));
  const ids = () => project.copy().map(({ id }) => id);
  async function answering(answer) {
    const { child, sees, ended } = start(project, "erase people 2 --reason T1", TERMINAL);
    await sees(/would erase 1 row version.*\n.*delete its row in the destination\? \[y\/N\] $/, "stderr");
    child.stdin.write(answer);
    return ended;
  }
  expect(await rowtrail(project, "erase people 2 --reason T1 --dry-run")).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/would erase 1 row version.*\nWould delete 1 row in the destination/),
  });
  expect(await answering("\n")).toMatchObject({ status: 1, stderr: expect.stringContaining("Nothing was erased") });
  expect(ids()).toEqual([1, 2, 3, 4]);
  expect(await answering("y\n")).toMatchObject({ status: 0, stdout: expect.stringContaining("Deleted 1 row") });
  const kept = await rowtrail(project, "erase people 3 --reason T2 --keep-destination --yes --json", TERMINAL);
  expect(kept.lines()).toMatchObject([{ versions: 1, destinationRows: null }]);
  expect(ids()).toEqual([1, 3, 4]);
  expect((await rowtrail(project, "readmit people 2")).status).toBe(0);
  await project.sync(people(4));
  expect(ids()).toEqual([1, 3, 4, 2]);
});
