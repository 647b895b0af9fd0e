// A third pipeline of the store that a release commits. Deleting an erased row takes a destination that stores rows.
import { writeFileSync } from "node:fs";
import { join } from "node:path";

/** Leaves the pipeline `guests` with one key that is erased, and one that was erased and readmitted. */
export async function tellOfErasures(load, store, directory) {
  const modules = ["config/load", "connectors/index", "sync/erase", "sync/sync"];
  const program = Object.assign({}, ...(await Promise.all(modules.map(load))));
  const sources = [
    { name: "in", type: "Static", connection: { static: [{ id: 1 }, { id: 2 }, { id: 3 }] } },
    { name: "out", type: "Json", connection: { path: "guests-copy.json" } },
  ];
  const path = join(directory, "guests.json");
  writeFileSync(
    path,
    JSON.stringify({ version: "V1", sources, sync: [{ name: "guests", source: "in", destination: "out" }] }),
  );
  const [config] = (await program.loadConfig(path, program.connectors, {})).pipelines;
  const { pipelineId: id } = await program.syncNow(store, config, { triggeredBy: "operator", reconcile: false });
  for (const key of ["1", "2"])
    await program.eraseRow(store, { id }, { key, reason: "Asked for", by: "admin", config });
  await program.readmitRow(store, { id }, { key: "1", by: "admin" });
}
