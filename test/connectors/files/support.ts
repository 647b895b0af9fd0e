import { mkdirSync, mkdtempSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { afterAll } from "vitest";
import { parsedBatches } from "../../../src/connectors/index.js";
import { createHasher } from "../../../src/rows/index.js";
import { DEFAULT_RULES } from "../../rows/helpers.js";

const root = mkdtempSync(join(tmpdir(), "rowtrail-files-"));
afterAll(() => rmSync(root, { recursive: true, force: true }));

export const signal = new AbortController().signal;

/** A path in a folder of its own, with a file there if `content` is given. */
export function fileWith(name, content?) {
  const path = join(mkdtempSync(join(root, "f")), name);
  if (content !== undefined) writeFileSync(path, content);
  return path;
}

/** A folder with these files, each modified later than the one before. */
export function folderWith(files) {
  const folder = dirname(fileWith("any"));
  Object.entries(files).forEach(([name, content], at) => {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    utimesSync(path, 1000 + at, 1000 + at);
  });
  return folder;
}

export function sourceIn(directory, connector, path, settings = {}) {
  return connector.openSource({ name: "file", type: "", connection: { path, ...settings }, config: {}, directory });
}

export function endpoint(path, settings = {}, config = {}) {
  return {
    name: "file",
    type: "",
    connection: { path: basename(path), ...settings },
    config,
    directory: dirname(path),
  };
}

/** `declared` maps names to types. */
export function readOptions({ declared = {}, dated = [], previous = [], key = [] } = {}) {
  const types = Object.entries(declared).map(([name, type]) => [name, typeof type === "string" ? { type } : type]);
  return { declared: new Map(types), dated, previous, key, signal };
}

export async function readAll(source, options = {}) {
  const read = await source.read(readOptions(options));
  try {
    const rows = [];
    for await (const batch of parsedBatches(read)) rows.push(...batch);
    const { columns } = read;
    const types = Object.fromEntries(columns.map(({ name, type }) => [name, type]));
    const canonical = rows.map(createHasher(columns, DEFAULT_RULES).canonical);
    // Not listed, so that two reads of one table compare equal however they were saved.
    return Object.defineProperty({ columns, types, rows, canonical }, "facts", { value: read.facts?.() });
  } finally {
    await read.close();
  }
}

export function columnsOf(types) {
  return Object.entries(types).map(([name, type]) => ({ name, type }));
}

export function delivery(shape, batches, more = {}) {
  async function* stream() {
    for (const batch of batches) yield { upserts: [], deletes: [], ...batch };
  }
  return { key: ["id"], owned: true, ...shape, batches: stream(), lock: "p", confirm: async () => {}, signal, ...more };
}
