// What happens to the store that a release commits. `load` imports one of the program's modules.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const SETTINGS = {
  source: "in",
  destination: "out",
  key: "id",
  columns: { pay: "decimal", hired: "date" },
  ignoreColumns: ["seen"],
  diff: { destination: { type: "Json", name: "diffs", config: {} } },
  gate: { rules: [{ name: "pay", action: "hold", kinds: ["UPDATE"], columns: ["pay"] }] },
};

/** A Static destination, unlike a file or a table, has the same identity wherever the store is opened. */
function configuration(pipeline, destination = { type: "Static", connection: { static: [] } }) {
  const sources = [
    { name: "in", type: "Json", connection: { path: "staff.json" } },
    { name: "out", ...destination },
    { name: "diffs", type: "Json", connection: { path: "diffs.jsonl" } },
  ];
  return { version: "V1", sources, sync: [{ ...SETTINGS, ...pipeline }] };
}

/** Runs work while a table of the store refuses updates. */
async function whileRefusing({ sql }, table, work) {
  await sql.unsafe(`
    create function public.refuse() returns trigger language plpgsql as $$ begin raise exception 'No'; end $$;
    create trigger refuse before update on rowtrail.${table} for each row execute function public.refuse()`);
  return work().finally(() => sql.unsafe("drop function public.refuse cascade"));
}

/** Leaves the pipeline `staff` with a held run, and its rowtrail.json and staff.json in `directory`. */
export async function tellStory(load, store, directory) {
  const modules = ["config", "connectors", "history", "runs", "audit", "worker"].map((name) => `${name}/index`);
  const program = Object.assign({}, ...(await Promise.all(modules.map(load))));
  const write = (name, value) => writeFileSync(join(directory, name), `${JSON.stringify(value, null, 2)}\n`);
  let config;
  const configure = async (...settings) => {
    write("rowtrail.json", configuration(...settings));
    [config] = (await program.loadConfig(join(directory, "rowtrail.json"), program.connectors, {})).pipelines;
  };
  const rows = new Map([
    [1, { id: 1, name: "Ash", pay: "100.50", hired: "2020-01-31", seen: "mon" }],
    [2, { id: 2, name: "Björk | 榆", pay: "200", hired: null, seen: "mon" }],
    [3, { id: 3, name: "Cedar", pay: "300", hired: "2021-06-01", seen: "mon" }],
    [4, { id: 4, name: "Forget-me-not", pay: "400", hired: "2022-02-28", seen: "mon" }],
    [5, { id: 5, name: "Elm", pay: "500", hired: "2023-12-24", seen: "mon" }],
  ]);
  const request = { triggeredBy: "operator", reconcile: false };
  const sync = async (status, edits = {}) => {
    for (const [id, edit] of Object.entries(edits)) {
      if (edit) rows.set(Number(id), { ...rows.get(Number(id)), ...edit });
      else rows.delete(Number(id));
    }
    write("staff.json", [...rows.values()]);
    const run = await program.syncNow(store, config, request);
    if (run.status !== status) throw new Error(`A run is ${run.status}, and should be ${status}: ${run.error}`);
    return run;
  };

  // Snapshot 1: its delivery goes unrecorded, and is rolled back when the destination changes.
  await program.prepareQueue(store);
  await configure({ name: "people" }, { type: "Static", connection: { static: [{ id: 1, pay: "100.50" }] } });
  const { pipelineId } = await whileRefusing(store, "deliveries", () => sync("FAILED"));

  // 2: a new name, a new column, and a diff destination that refuses its document for now.
  await configure({ name: "staff", renamedFrom: "people" });
  mkdirSync(join(directory, "diffs.jsonl"));
  await sync("SUCCEEDED", { 1: { team: "north" } });
  rmSync(join(directory, "diffs.jsonl"), { recursive: true });

  // 3 to 5: an update, a restatement, and a delete.
  await sync("SUCCEEDED", { 3: { name: "Cypress" } });
  await sync("SUCCEEDED", { 1: { seen: "tue" } });
  await sync("SUCCEEDED", { 5: null });

  // Snapshots 1 and 2 are purged, and old history is pruned. Later tests of this store must find nothing expired.
  await program.pinSnapshot(store.sql, pipelineId, { number: 3, label: "year end", by: "auditor" });
  await program.changeRetention(store.sql, pipelineId, { snapshots: 2, historyDays: 1, by: "admin" });
  await program.applyRetention(store, pipelineId, new Date(Date.now() + 2 * 86_400_000));
  await program.changeRetention(store.sql, pipelineId, { snapshots: 10, historyDays: null, by: "admin" });

  // 6: a raise is rejected. Then a person is erased, whom the source still has.
  const raise = await sync("HELD", { 2: { pay: "2000" } });
  await program.decide(store, config, raise, { verdict: "REJECTED", by: "reviewer", comment: "A zero too many" });
  await program.eraseRow(
    store,
    { id: pipelineId },
    { key: "4", reason: "Asked for", by: "admin", keepDestination: true },
  );
  await program.setSchedulePaused(store, pipelineId, true, "operator");

  // A worker is stopped and hands its run back, which stays queued.
  await program.triggerSync(store, config, request);
  const stopping = new AbortController();
  await program.attemptNextRun(store, config, { signal: stopping.signal, onStart: () => stopping.abort() });

  // 7: that run takes up an insert, and holds another raise.
  await sync("HELD", { 3: { pay: "330.25" }, 6: { id: 6, name: "Fir", pay: "600", hired: "2024-03-01", seen: "wed" } });
}
