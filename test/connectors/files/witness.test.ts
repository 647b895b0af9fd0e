import { mkdirSync, readFileSync, rmSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { json } from "../../../src/connectors/json/index.js";
import { xml } from "../../../src/connectors/xml/index.js";
import { columnsOf, delivery, endpoint, fileWith, readOptions, signal } from "./support.js";

const columns = columnsOf({ id: "integer", name: "text" });

describe.each([
  ["t.csv", csv, {}],
  ["t.csv", csv, { encoding: "utf-16" }],
  ["t.json", json, {}],
  ["t.jsonl", json, {}],
  ["t.xml", xml, {}],
])("the witness of %s", (name, connector, settings) => {
  async function delivered() {
    const path = fileWith(name);
    const destination = connector.openDestination(endpoint(path, settings));
    const deliver = (witness, ...upserts) => destination.deliver(delivery({ columns }, [{ upserts }], { witness }));
    const edit = () => writeFileSync(path, readFileSync(path, "latin1").replace("Z", "Y"), "latin1");
    const inspect = (earlier) => destination.inspect(earlier, signal);
    return { path, deliver, edit, inspect, witness: await deliver(null, ["1", "Zoë"]) };
  }

  it("follows our own deliveries, also one that changes nothing", async () => {
    const { deliver, inspect, witness } = await delivered();
    expect(await inspect(witness)).toEqual({ witness });
    const next = await deliver(witness, ["2", "Bo"]);
    expect(await inspect(next)).toEqual({ witness: next });
    expect(await deliver(next)).toEqual(next);
    expect((await inspect(witness)).difference).toBe(`the file has ${next.size} bytes, and had ${witness.size}`);
    expect((await inspect(null)).difference).toMatch(/no record/);
  });

  it("shows an edit that keeps the size and the time", async () => {
    const { path, edit, inspect, witness } = await delivered();
    const { atime, mtime } = statSync(path);
    edit();
    utimesSync(path, atime, mtime);
    expect((await inspect(witness)).difference).toBe("the file's content has changed");
  });

  it("isn't given for a file that was edited, emptied, removed or made after the plan", async () => {
    const { path, deliver, edit, inspect, witness } = await delivered();
    edit();
    expect(await deliver(witness)).toBeNull();
    expect(await deliver(witness, ["2", "Bo"])).toBeNull();
    expect(await deliver(null, ["3", "Cy"])).toBeNull();
    for (const lose of [() => writeFileSync(path, ""), () => rmSync(path)]) {
      const { witness: planned } = await inspect(null);
      lose();
      expect(await deliver(planned, ["4", "Di"])).toBeNull();
    }
  });
});

it("knows one file under any path, also before it exists", async () => {
  const folder = dirname(fileWith("t.csv"));
  mkdirSync(join(folder, "real"));
  symlinkSync("real", join(folder, "alias"));
  symlinkSync("alias/new/t.csv", join(folder, "link.csv"));
  const at = (path) => ({ ...endpoint(join(folder, "x")), connection: { path } });
  const others = ["./real/../real/new/t.csv", join(folder, "alias/new/t.csv"), "link.csv", "real/new/u.csv"];
  const shared = () => Promise.all(others.map((path) => csv.sharesRows(at("real/new/t.csv"), at(path), signal)));
  expect(await shared()).toEqual([true, true, true, false]);
  await csv.openDestination(at("link.csv")).deliver(delivery({ columns }, []));
  expect(await shared()).toEqual([true, true, true, false]);
});

it.each([
  ['{"id":1}\n{"id":2}\n', { endsLine: true }],
  ['{"id":1}\r\n{"id":2} \r\n ', { endsLine: true }],
  ['{"id":1}\n{"id":2}', { endsLine: false }],
  ['[{"id":1}]', {}],
])("says whether %j ends its last line", async (content, facts) => {
  const read = await json.openSource(endpoint(fileWith("t.jsonl", content))).read(readOptions());
  await read.close();
  expect(read.facts()).toEqual(facts);
});
