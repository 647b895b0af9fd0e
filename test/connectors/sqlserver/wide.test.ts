import { describe, expect, test } from "vitest";
import { sqlColumn } from "../../../src/connectors/sqlserver/columns.js";
import { loader } from "../../../src/connectors/sqlserver/wide.js";
import { batchesOf, MSSQL, suiteDatabase } from "../database/harness.js";

const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));

test("no temporary table for a wide one has more large values than a row has room for", async () => {
  const fields = many(1000, (index) => ({ index, staged: `c${index}`, column: sqlColumn("c", "date", null) }));
  const sent = [];
  await loader({ run: async (sql) => sent.push(sql) }).createStage("#stage", fields, fields.slice(0, 1));
  expect(sent.map((sql) => sql.split("(max)").length - 1)).toEqual([252, 252, 252, 251, 1]);
});

describe.skipIf(!MSSQL.available)(`a wide table in ${MSSQL.title}`, () => {
  const db = suiteDatabase(MSSQL);

  test("takes inserts and updates, while its columns are widened", async () => {
    const kinds = [
      ["float", "float", "0.1"],
      ["varchar(3)", "text", "åb"],
      ["nvarchar(3)", "text", "榆"],
      ["decimal(5,2)", "decimal", "1.50"],
      ["varbinary(2)", "binary", "AP8="],
      ...many(315, () => ["date", "date", "2024-01-05"]),
      ["int", "integer", "7"],
    ];
    await db.run(`CREATE TABLE wide (id int PRIMARY KEY, ${kinds.map(([native], at) => `c${at} ${native}`)})`);
    await db.run("INSERT wide (id) VALUES (1)");
    const columns = [{ name: "id", type: "integer" }, ...kinds.map(([, type], at) => ({ name: `c${at}`, type }))];
    const row = (id, changes) => Object.assign([id, ...kinds.map(([, , cell]) => cell)], changes);
    const [first, second] = [
      [row("1"), row("2", { 300: null })],
      [row("3", { 1: "n/a", 3: "longer", 321: "12345678901" })],
    ];
    await db.deliver("wide", columns, { owned: true, batches: batchesOf({ upserts: first }, { upserts: second }) });
    expect(await db.read("wide")).toEqual([...first, ...second]);
  });
});
