import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readComparison } from "../../src/config/comparison.js";
import { parseConfigText } from "../../src/config/parse.js";
import { createHasher, DEFAULT_RULES } from "../../src/rows/canonical.js";
import { namesOf } from "../../src/rows/columns.js";
import { keyEncoder } from "../../src/rows/keys.js";
import { rowConverter, rowToJson } from "../../src/rows/values.js";
import { compileTransform } from "../../src/transformers/transform.js";
import { shaped } from "./helpers.js";

// Model-written configurations, each with the rows that BeETL's dry run gave for it.
const cases = JSON.parse(readFileSync(new URL("../fixtures/v1-cases.json", import.meta.url), "utf8"));

async function side(config, role, { key, declared }) {
  const [sync] = config.sync;
  const records = config.sources.find(({ name }) => name === sync[role]).connection.static;
  const { columns, rows } = await shaped(records, sync[`${role}Transformers`] ?? [], { declared: new Map(declared) });
  return { columns, rows: new Map(rows.map((row) => [keyEncoder(columns, key)(row), row])) };
}

async function written(steps, columns, rows) {
  const transform = await compileTransform(steps ?? [], columns);
  return rows.flatMap((row) => transform.apply([row])).map((row) => rowToJson(transform.columns, row));
}

/** A dry run, with the two sides compared in memory. */
async function dryRun(config) {
  const [sync] = config.sync;
  const comparison = readComparison(parseConfigText(JSON.stringify(config)), ["sync", 0, "comparisonColumns"]);
  const source = await side(config, "source", comparison);
  const destination = await side(config, "destination", comparison);
  const ignored = namesOf(source.columns).filter((name) => !comparison.names.includes(name));
  const { same } = createHasher(source.columns, { ...DEFAULT_RULES, ignored });
  const asSource = rowConverter(destination.columns, source.columns);
  const changed = (key, row) => destination.rows.has(key) && !same(asSource(destination.rows.get(key)), row);
  const select = ({ columns, rows }, steps, wanted) =>
    written(
      steps,
      columns,
      [...rows].filter(([key, row]) => wanted(key, row)).map(([, row]) => row),
    );
  return {
    inserts: await select(source, sync.insertionTransformers, (key) => !destination.rows.has(key)),
    updates: await select(source, sync.insertionTransformers, changed),
    deletes: await select(destination, sync.deletionTransformers, (key) => !source.rows.has(key)),
  };
}

test.each(cases)("gives the rows that V1 gave: $name", async ({ config, expected }) => {
  expect(await dryRun(config)).toEqual(expected);
});
