import { closeSync, createReadStream, openSync, rmSync } from "node:fs";
import { expectCounts, printTable } from "../measure.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { churn, createTable, settle } from "../workload.js";

async function linesIn(path) {
  let lines = 0;
  for await (const text of createReadStream(path, "latin1")) lines += text.split("\n").length - 1;
  return lines;
}

/** The heaviest things that a sync can meet, once each. Run it at two sizes to see how they scale. */
export async function scale(bench) {
  const { source, rows, csv } = bench;
  await createTable(source.sql, "source", rows);
  const instance = await createInstance(bench, PIPELINES.plain);
  const results = [];
  const note = (name, { seconds, megabytes }) => {
    results.push([name, `${seconds.toFixed(1)} s`, `${((seconds * 1e6) / rows).toFixed(1)} µs`, `${megabytes} MB`]);
    console.error(results.at(-1).join(", "));
  };
  note("The first load", await instance.sync(added(rows)));
  await instance.settle();
  note("1% of the rows changed", await instance.sync(await churn(source.sql, "source", rows, 1)));
  const file = openSync(csv, "w");
  note("Export as CSV", await instance.run(["export", "bench"], { stdout: file }));
  closeSync(file);
  expectCounts("The export", { lines: await linesIn(csv) }, { lines: rows + 1 });
  rmSync(csv);
  await source.sql.unsafe("alter table source alter column active type boolean using not active");
  await settle(source.sql, "source");
  note("Every row changed", await instance.sync({ inserts: 0, updates: rows, deletes: 0 }));
  await source.sql`truncate source`;
  note("Every row deleted", await instance.sync({ inserts: 0, updates: 0, deletes: rows }));
  printTable(`Time and memory at ${rows.toLocaleString("en-US")} rows`, ["What", "Time", "Per row", "Memory"], results);
  await instance.remove();
}
