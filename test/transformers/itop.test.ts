import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { compileTransform, parseRelation } from "../../src/transformers/index.js";

const sha1 = (text) => hash("sha1", text);
const compile = (transformer, config) =>
  compileTransform(
    [{ transformer, config }],
    ["a", "b"].map((name) => ({ name, type: "text" })),
  );

test("itop.orgcode hashes the levels in lower case, without NULLs", async () => {
  const code = async (config, row) =>
    (await compile("itop.orgcode", { inFields: ["a", "b"], outField: "c", ...config })).apply([row])[0][2];
  expect(await code({ toplevel: "Acme" }, ["North", "Ærø"])).toBe(sha1("acme-north-ærø"));
  expect(await code({}, [null, "X"])).toBe(sha1("x"));
});

test("itop.orgtree gives each organization once, parents first, across batches", async () => {
  const tree = await compile("itop.orgtree", { treeFields: ["a", "b"], toplevel: "Acme" });
  expect(tree.columns.map(({ name }) => name)).toEqual(["name", "orgpath", "code", "parent_code", "status"]);
  expect([...tree.apply([["North", "Sales"]]), ...tree.apply([["NORTH", null]])]).toEqual([
    ["Acme", "Top->Acme", sha1("acme"), null, "active"],
    ["North", "Top->Acme->North", sha1("acme-north"), sha1("acme"), "active"],
    ["Sales", "Top->Acme->North->Sales", sha1("acme-north-sales"), sha1("acme-north"), "active"],
    ["-", "Top->Acme->NORTH->-", sha1("acme-north--"), sha1("acme-north"), "active"],
  ]);
});

test("itop.relations keeps a value inside its literal, and refuses names that aren't names", async () => {
  const one = {
    source_field: "b",
    source_comparison_field: "a",
    foreign_class_type: "Team",
    foreign_comparison_field: "name",
  };
  const relations = (more) => compile("itop.relations", { field_relations: [{ ...one, ...more }] });
  const queries = (await relations({}))
    .apply([
      ["x\\' OR '1", "y"],
      ["", "y"],
      [null, "y"],
    ])
    .map((row) => row[1]);
  expect(queries).toEqual([String.raw`SELECT Team WHERE name = 'x\\\' OR \'1'`, null, null]);
  expect(parseRelation(queries[0]).value).toBe("x\\' OR '1");
  expect(parseRelation("SELECT Team WHERE name = 'x' OR name = 'y'")).toBeUndefined();
  expect((await relations({ use_like_operator: true })).apply([["x%", null]])[0][1]).toBe(
    "SELECT Team WHERE name LIKE 'x%'",
  );
  await expect(relations({ foreign_class_type: "Team WHERE 1" })).rejects.toThrow(/code of a class/);
});
