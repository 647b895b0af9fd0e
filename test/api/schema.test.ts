import { readFileSync } from "node:fs";
import { buildSchema } from "graphql";
import { expect, test } from "vitest";
import { printedSchema } from "../../src/api/index.js";

const committed = readFileSync(new URL("../../schema.graphql", import.meta.url), "utf8");

test("schema.graphql is current (if not, run `node scripts/api-schema.js`)", () => {
  expect(committed).toBe(printedSchema());
});

test("every type, field, argument and enum value is described", () => {
  const types = Object.values(buildSchema(committed).getTypeMap()).filter(({ astNode }) => astNode);
  const parts = types.flatMap((type) => {
    const members = type.getValues?.() ?? Object.values(type.getFields?.() ?? {});
    return [type, ...members, ...members.flatMap(({ args }) => args ?? [])].map((part) => ({ type, part }));
  });
  expect(parts.length).toBeGreaterThan(400);
  expect(parts.filter(({ part }) => !part.description).map(({ type, part }) => `${type}.${part.name}`)).toEqual([]);
});

test("a field's name has one type in all events, so that one query can select from them all", () => {
  const schema = buildSchema(committed);
  const fields = schema
    .getPossibleTypes(schema.getType("PipelineEvent"))
    .flatMap((type) => Object.values(type.getFields()));
  expect(new Set(fields.map(({ name, type }) => `${name}: ${type}`)).size).toBe(
    new Set(fields.map(({ name }) => name)).size,
  );
});
