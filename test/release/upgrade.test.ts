import { expect, onTestFinished, test } from "vitest";
import { readBaseline } from "../../src/delivery/index.js";
import { findPipeline, layoutAt, openHistory } from "../../src/history/index.js";
import { openStore } from "../../src/store/index.js";
import { tamperWith } from "../audit/support.js";
import { createProject } from "../support/project.js";
import { releases } from "./fixtures.js";

const first = releases().find(({ version }) => version === "1.0.0");

/** The sample store of 1.0.0, opened today. The statements run before that, past its triggers. */
async function upgraded(statements = "") {
  const project = await createProject();
  onTestFinished(project.close);
  await tamperWith(project, `drop schema rowtrail cascade; ${first.read("store.sql")}; ${statements}`);
  const store = await openStore({ databaseUrl: project.storeUrl, directory: project.directory });
  onTestFinished(() => store.close());
  return { ...project, store };
}

test("blank text, which 1.0.0 counted as a value, leaves the counts that the gate judges a column by", async () => {
  // Ash and Fir are in the newest snapshot, and Cedar is only history.
  const { store } = await upgraded(String.raw`update row_versions
    set data = replace(replace(replace(data, '"Ash"', E'" \u00a0\\t"'), '"Fir"', '""'), '"Cedar"', '""')`);
  const { id, filled } = await findPipeline(store.sql, "staff");
  const { columns } = layoutAt(await openHistory(store.sql, id), 7);
  const { approvedColumns, plannedColumns } = await readBaseline(store.sql, id);
  const byName = (known) => Object.fromEntries(known.map((column) => [column.name, column.filled]));
  const counts = { id: 4, name: 2, pay: 4, hired: 3, seen: 4, team: 1 };
  expect(byName(columns.map(({ name, slot }) => ({ name, filled: filled[slot] })))).toEqual(counts);
  expect([byName(approvedColumns), byName(plannedColumns)]).toEqual([counts, counts]);
});
