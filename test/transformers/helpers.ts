import { parsedBatches, readRecords } from "../../src/connectors/index.js";
import { shapeRead } from "../../src/history/index.js";
import { rowToJson } from "../../src/rows/index.js";
import { compileTransform } from "../../src/transformers/index.js";

export const step = (transformer, config) => ({ transformer, config });

export function readOptions(overrides = {}) {
  return { declared: new Map(), previous: [], key: [], signal: new AbortController().signal, ...overrides };
}

export async function rowsOf(read) {
  const rows = [];
  try {
    for await (const batch of parsedBatches(read)) rows.push(...batch);
  } finally {
    await read.close();
  }
  return rows;
}

/** Records as a source gives them, after the steps. */
export async function shaped(records, steps, options = {}) {
  const source = await readRecords({ place: "the rows", records: [records] }, readOptions());
  const read = await shapeRead(source, steps, readOptions(options));
  return { columns: read.columns, rows: await rowsOf(read) };
}

export async function transformed(records, ...steps) {
  const { columns, rows } = await shaped(records, steps);
  return rows.map((row) => rowToJson(columns, row));
}

/** What a transformer makes of one column's cells, in place. */
export async function mapped(transformer, config, cells, type = "text") {
  const transform = await compileTransform([step(transformer, { inField: "v", ...config })], [{ name: "v", type }]);
  return transform.apply(cells.map((cell) => [cell])).map(([cell]) => cell);
}
