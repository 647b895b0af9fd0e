// One more pipeline of the store that a release commits, whose columns and key change.
import { writeFileSync } from "node:fs";
import { join } from "node:path";

/** Leaves `seats` with a rename, a backfill, a new key that an erasure has outlived, and a revert. */
export async function tellOfReshaping(load, store, directory) {
  const modules = ["config", "connectors", "runs", "audit"].map((name) => `${name}/index`);
  const program = Object.assign({}, ...(await Promise.all(modules.map(load))));
  let config;
  const approve = (run) => program.decide(store, config, run, { verdict: "APPROVED", by: "approver" });
  async function sync(key, more) {
    const rows = [1, 2, 3].map((id) => ({ id, code: `s${id}`, ...more(id) }));
    const sources = [
      { name: "in", type: "Static", connection: { static: rows } },
      { name: "out", type: "Json", connection: { path: "seats-copy.json" } },
    ];
    const pipeline = { name: "seats", source: "in", destination: "out", key };
    writeFileSync(join(directory, "seats.json"), JSON.stringify({ version: "V1", sources, sync: [pipeline] }));
    [config] = (await program.loadConfig(join(directory, "seats.json"), program.connectors, {})).pipelines;
    return program.syncNow(store, config, { triggeredBy: "operator", reconcile: false });
  }

  const { pipelineId } = await sync("id", (id) => ({ line: id * 10 }));
  await program.eraseRow(store, { id: pipelineId }, { key: "3", reason: "Asked for", by: "admin", config });
  await approve(await sync("id", (id) => ({ row: id * 10, price: 5 })));
  await approve(await sync("code", (id) => ({ row: id * 10, price: 5 })));
  const dearer = await sync("code", (id) => ({ row: id * 10, price: 5 + id }));
  await approve(await program.revert(store, config, { run: dearer.id, by: "admin" }));
}
