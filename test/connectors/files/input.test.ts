import { appendFileSync, renameSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { json } from "../../../src/connectors/json/index.js";
import { endpoint, fileWith, readAll, readOptions } from "./support.js";

const ROWS = 20_000;
const lines = (line) => Array.from({ length: ROWS }, (_, id) => line(id, "x".repeat(100))).join("\n");

describe.each([
  ["Csv", csv, `id,a\n${lines((id, a) => `${id},${a}`)}`],
  ["Json", json, lines((id, a) => JSON.stringify({ id, a }))],
])("a %s file", (_, connector, content) => {
  async function countWhile(meddle, options = {}) {
    const path = fileWith("t", content);
    utimesSync(path, 1000, 1000);
    const read = await connector.openSource(endpoint(path)).read({ ...readOptions(), ...options });
    let count = 0;
    try {
      for await (const { ends } of read.batches) {
        if (count === 0) meddle(path);
        count += ends.length;
      }
    } finally {
      await read.close();
    }
    return count;
  }

  it.each([
    ["grows", (path) => appendFileSync(path, "\n")],
    ["is cut", (path) => truncateSync(path, 1000)],
    ["is rewritten at the same size", (path) => writeFileSync(path, content.replaceAll("x", "y"))],
  ])("fails if it %s while it is read", async (_, meddle) => {
    await expect(countWhile(meddle)).rejects.toMatchObject({ code: "FILE_CHANGED", transient: true });
  });

  it("is read whole if another is renamed over it", async () => {
    expect(await countWhile((path) => renameSync(fileWith("next", "other"), path))).toBe(ROWS);
  });

  it("stops when the run is cancelled", async () => {
    const controller = new AbortController();
    await expect(countWhile(() => controller.abort(), { signal: controller.signal })).rejects.toThrow("aborted");
  });

  it("says so when it is missing or is a folder", async () => {
    const path = fileWith("missing");
    await expect(readAll(connector.openSource(endpoint(path)))).rejects.toThrow("there is no such file");
    await expect(readAll(connector.openSource(endpoint(dirname(path))))).rejects.toThrow("isn't a regular file");
  });
});

it("reads the encoding that the setting names, and refuses one that doesn't exist", async () => {
  const path = fileWith("t.csv", Buffer.from("id,a\n1,\xc4\xe0", "latin1"));
  expect((await readAll(csv.openSource(endpoint(path, { encoding: "windows-1251" })))).rows).toEqual([["1", "Да"]]);
  await expect(readAll(csv.openSource(endpoint(path, { encoding: "klingon" })))).rejects.toThrow("no encoding");
});
