// A third pipeline of the store that a release commits. What happens to it takes a destination that stores rows.
import { writeFileSync } from "node:fs";
import { join } from "node:path";

/** Leaves the pipeline `guests` with an adopted and then edited file, an erased key, and a readmitted one. */
export async function tellOfDestination(load, store, directory) {
  const modules = ["config", "connectors", "history", "runs", "audit", "worker"].map((name) => `${name}/index`);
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
  function syncOver(rows) {
    writeFileSync(join(directory, "guests-copy.json"), JSON.stringify(rows));
    return program.syncNow(store, config, { triggeredBy: "operator", reconcile: false });
  }
  await syncOver([{ id: 3 }, { id: 4 }]);
  const { pipelineId: id } = await syncOver([{ id: 3 }]);
  for (const key of ["1", "2"])
    await program.eraseRow(store, { id }, { key, reason: "Asked for", by: "admin", config });
  await program.readmitRow(store, { id }, { key: "1", by: "admin" });
}
