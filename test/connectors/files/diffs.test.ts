import { randomUUID } from "node:crypto";
import { readFileSync, truncateSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { json } from "../../../src/connectors/json/index.js";
import { xml } from "../../../src/connectors/xml/index.js";
import { endpoint, fileWith, readAll, signal } from "./support.js";

const documentWith = (inserts = []) => ({
  name: "orders",
  date: "2026-01-05T09:30:00.123456",
  uuid: randomUUID(),
  version: "1.0.0",
  updates: [],
  inserts,
  deletes: [],
  stats: { updates: 0, inserts: inserts.length, deletes: 0 },
});

describe.each([
  ["diffs.csv", csv, "id,name\n1,ash\n"],
  ["diffs.jsonl", json, '[{"id": 1}]'],
  ["diffs.xml", xml, "<data><row><id>1</id></row></data>"],
])("diff documents in %s", (name, connector, otherContent) => {
  const write = (path, document) => connector.openDiffDestination(endpoint(path)).write(document, { signal });
  async function stored(path, field = "uuid") {
    const { columns, rows } = await readAll(connector.openSource(endpoint(path)));
    return rows.map((row) => row[columns.findIndex((column) => column.name === field)]);
  }

  it("stores each once, even one that another's rows mention", async () => {
    const path = fileWith(name);
    const second = documentWith();
    const first = documentWith([{ uuid: second.uuid, note: 'é\n"' }]);
    for (const document of [first, second, first, second]) await write(path, document);
    expect(await stored(path)).toEqual([first.uuid, second.uuid]);
    expect(JSON.parse((await stored(path, "inserts"))[0])).toEqual(first.inserts);
  });

  it("loses none when several pipelines write at once", async () => {
    const path = fileWith(name);
    const documents = Array.from({ length: 8 }, () => documentWith());
    await Promise.all([...documents, ...documents].map((document) => write(path, document)));
    expect((await stored(path)).sort()).toEqual(documents.map(({ uuid }) => uuid).sort());
  });

  it("refuses a file that holds something else, and leaves it", async () => {
    const path = fileWith(name, otherContent);
    await expect(connector.openDiffDestination(endpoint(path)).check(signal)).rejects.toThrow("doesn't hold");
    await expect(write(path, documentWith())).rejects.toThrow("doesn't hold");
    expect(readFileSync(path, "utf8")).toBe(otherContent);
  });

  it("adds to a file without a final line end, but not to one that is cut off", async () => {
    const path = fileWith(name);
    const cut = (bytes) => truncateSync(path, readFileSync(path).length - bytes);
    await write(path, documentWith());
    cut(1);
    await write(path, documentWith());
    expect(await stored(path)).toHaveLength(2);
    cut(10);
    await expect(write(path, documentWith())).rejects.toThrow("cut off");
  });
});

it("writes V1's eight columns to CSV", async () => {
  const [path, document] = [fileWith("diffs.csv"), documentWith([{ id: 1 }])];
  await csv.openDiffDestination(endpoint(path)).write(document, { signal });
  expect(readFileSync(path, "utf8")).toBe(
    "uuid,name,date,version,updates,inserts,deletes,stats\n" +
      `${document.uuid},orders,2026-01-05T09:30:00.123456,1.0.0,[],"[{""id"":1}]",[],"{""updates"":0,""inserts"":1,""deletes"":0}"\n`,
  );
});
