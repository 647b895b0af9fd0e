import { expect, test } from "vitest";
import { withoutTerminator } from "../../../src/connectors/database/query-text.js";

test.each([
  ["SELECT 1;", "SELECT 1"],
  [";WITH a AS (SELECT 1) SELECT * FROM a ; -- done", "WITH a AS (SELECT 1) SELECT * FROM a"],
  ["SELECT 1 -- one\n;", "SELECT 1"],
  ["SELECT 1 /* one */;\n", "SELECT 1"],
  ["SELECT ';' -- no; end", "SELECT ';' -- no; end"],
  ["SELECT $$a--b$$", "SELECT $$a--b$$"],
])("%j can stand inside another query as %j", (query, inner) => {
  expect(withoutTerminator(query)).toBe(inner);
});
