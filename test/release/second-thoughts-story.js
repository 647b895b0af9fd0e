// Three more pipelines of the store that a release commits, in which things are taken back.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Leaves `rooms` with a hold that has partly ended by itself, and `notes` with a cancelled run and a skipped document. */
export async function tellOfSecondThoughts(load, store, directory) {
  const modules = ["config", "connectors", "store", "runs", "worker"].map((name) => `${name}/index`);
  const program = Object.assign({}, ...(await Promise.all(modules.map(load))));
  const write = (name, value) => writeFileSync(join(directory, name), JSON.stringify(value));
  const rooms = (...beds) => beds.map((count, at) => ({ id: at + 1, beds: count }));
  const request = { triggeredBy: "operator", reconcile: false };
  async function configure(pipeline) {
    const sources = [
      { name: "in", type: "Static", connection: { static: rooms(2, 2) } },
      { name: "out", type: "Json", connection: { path: "rooms-copy.json" } },
      { name: "diffs", type: "Json", connection: { path: "notes.jsonl" } },
    ];
    write("thoughts.json", { version: "V1", sources, sync: [{ source: "in", ...pipeline }] });
    return (await program.loadConfig(join(directory, "thoughts.json"), program.connectors, {})).pipelines[0];
  }

  // Someone makes one of two held changes by hand, before the first delivery.
  const gate = { rules: [{ name: "beds", action: "hold", kinds: ["UPDATE"] }] };
  for (const found of [rooms(1, 1), rooms(2, 1)]) {
    write("rooms-copy.json", found);
    await program.syncNow(store, await configure({ name: "rooms", destination: "out", gate }), request);
  }

  // The diff destination refuses a document, and then leaves the configuration.
  mkdirSync(join(directory, "notes.jsonl"));
  const diff = { destination: { type: "Json", name: "diffs", config: {} } };
  await program.syncNow(store, await configure({ name: "notes", diff }), request);
  const config = await configure({ name: "notes", staging: { chunkSize: 1 } });
  await program.syncNow(store, config, request);

  // A run is asked for twice. Its process dies, it is cancelled, and another process ends it.
  await program.triggerSync(store, config, request);
  const queued = await program.triggerSync(store, config, { ...request, reconcile: true });
  await store.sql.begin((tx) => program.append(tx, [program.runStarted(queued)]));
  await program.cancelRun(store.sql, queued.id, "operator");
  await program.attemptNextRun(store, config);

  // A file is taken for untouched, under the cursor of its other content, until a full read finds what that missed.
  const keys = await configure({ name: "keys", source: "out" });
  const syncKeys = (found, more) => {
    write("rooms-copy.json", found);
    return program.syncNow(store, keys, { ...request, ...more });
  };
  const { pipelineId } = await syncKeys(rooms(2, 1));
  const [{ cursor }] =
    await store.sql`select cursor::text from rowtrail.read_cursors where pipeline_id = ${pipelineId}`;
  await syncKeys(rooms(1, 1));
  await store.sql`update rowtrail.read_cursors set cursor = ${cursor}::text::json where pipeline_id = ${pipelineId}`;
  await syncKeys(rooms(2, 1), { reconcile: true });
}
