// The second pipeline of the store that a release commits: what story.js has no place for.
import { writeFileSync } from "node:fs";
import { join } from "node:path";

const KEY = { org: "a|b\\", id: "9007199254740993" };

/** Each column is named after its type, and has its value as the API shows it. */
const VALUES = {
  text: " nul\0=😀 ",
  decimal: "-1.50",
  float: 0.30000000000000004,
  boolean: true,
  date: "2024-02-29",
  time: "01:02:03.450",
  timestamp: "2024-02-29T23:59:59.123456",
  timestamptz: "2024-01-01T01:00:00+02:00",
  uuid: "0a1b2c3d-0000-4000-8000-00000000000f",
  binary: "AP8=",
  json: { b: "x", a: [1, null] },
};

export const EVERY_TYPE = { ...KEY, ...VALUES };

/** Configures the pipeline, whose destination has other values for its one row. */
export async function loadTypes({ loadConfig, connectors }, directory, values = VALUES) {
  const sources = [
    { name: "in", type: "Static", connection: { static: [{ ...KEY, ...values }] } },
    { name: "out", type: "Static", connection: { static: [{ ...EVERY_TYPE, text: "theirs" }] } },
  ];
  const columns = { id: "integer", ...Object.fromEntries(Object.keys(values).map((type) => [type, type])) };
  const sync = [{ name: "types", source: "in", destination: "out", key: Object.keys(KEY), columns }];
  const path = join(directory, "types.json");
  writeFileSync(path, JSON.stringify({ version: "V1", sources, sync }));
  return (await loadConfig(path, connectors, {})).pipelines[0];
}

/** Leaves the pipeline `types` with a run that is held for a lost column, and a restore that waits for review. */
export async function tellOfTypes(load, store, directory) {
  const modules = ["config", "connectors", "history", "runs", "audit", "worker"].map((name) => `${name}/index`);
  const program = Object.assign({}, ...(await Promise.all(modules.map(load))));
  const { uuid: _lost, ...fewer } = VALUES;
  const request = { triggeredBy: "operator", reconcile: false };
  const runs = [
    await program.syncNow(store, await loadTypes(program, directory), request),
    await program.syncNow(store, await loadTypes(program, directory, fewer), request),
    await program.restore(store, await loadTypes(program, directory), { snapshot: 1, by: "operator" }),
  ];
  const endings = runs.map(({ status, error }) => error ?? status).join();
  if (endings !== "SUCCEEDED,HELD,HELD") throw new Error(`The runs of "types" ended as ${endings}`);
}
