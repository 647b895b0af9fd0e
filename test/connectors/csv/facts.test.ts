import { expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { endpoint, fileWith, readOptions } from "../files/support.js";

it.each([
  ["id,a\n1,x\n", true],
  ["id,a\r\n1,x\r\n", true],
  ["id,a\r1,x\r", true],
  ["id,a\n1,x\n\x1a", true],
  ["id,a\n1,x\n  ", true],
  ["id,a\n", true],
  ["id,a\n1,x", false],
  ['id,a\n1,"x\n"', false],
  ["a,id\nx,1\n,", false],
  ["id,a", false],
])("says whether the last row of %j has its line end", async (content, endsLine) => {
  const read = await csv.openSource(endpoint(fileWith("t.csv", content))).read(readOptions());
  for await (const _ of read.batches);
  await read.close();
  expect(read.facts()).toEqual({ endsLine });
});
