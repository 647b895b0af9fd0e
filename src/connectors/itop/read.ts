import type { JsonObject } from "../../rows/index.js";
import type { ReadOptions, TableRead } from "../types.js";
import { readRecords } from "../untyped/records.js";
import { openClient } from "./client.js";
import { isMarked, objectPages } from "./objects.js";
import { relationRespeller } from "./relations.js";
import { type Itop, readColumns } from "./settings.js";
import { heldValue, mayBeKey, typeOfOverride } from "./values.js";

async function readObjects(
  itop: Itop,
  marked: boolean,
  options: ReadOptions,
  toRecord: (object: JsonObject) => JsonObject,
) {
  const client = openClient(itop.settings, options.signal);
  async function* records(): AsyncGenerator<JsonObject[]> {
    for await (const page of objectPages(client, itop))
      yield page.filter((each) => isMarked(itop, each) === marked).map(toRecord);
  }
  const place = `${itop.config.datamodel} at ${new URL(client.place).host}`;
  return readRecords({ place, records: records() }, options).finally(client.close);
}

const overrides = ({ config }: Itop) =>
  Object.entries(config.type_overrides ?? {}).map(([name, type]) => [name, { type: typeOfOverride(type) }] as const);

export async function readSource(itop: Itop, options: ReadOptions): Promise<TableRead> {
  const names = readColumns(itop);
  const declared = new Map([...overrides(itop), ...options.declared]);
  const toRecord = (object: JsonObject) => Object.fromEntries(names.map((name) => [name, object[name] ?? null]));
  return {
    ...(await readObjects(itop, false, { ...options, declared }, toRecord)),
    primaryKey: itop.config.unique_columns,
  };
}

/** A destination's live objects, or its marked ones. */
export async function readWritten(itop: Itop, marked: boolean, options: ReadOptions): Promise<TableRead> {
  const written = new Map(options.previous.map(({ name, type }) => [name, type]));
  const { soft } = itop;
  const names = [...new Set([...readColumns(itop), ...(soft && written.has(soft.field) ? [soft.field] : [])])];
  // What we write is compared in the type that it is written in.
  const declared = new Map(overrides(itop).filter(([name]) => !written.has(name)));
  const toRecord = (object: JsonObject) =>
    Object.fromEntries(names.map((name) => [name, heldValue(itop, name, written.get(name), object[name])]));
  const respell = relationRespeller(itop.settings, options.signal);
  return {
    ...(await readObjects(itop, marked, { ...options, declared }, toRecord)),
    respeller: ({ name, type }) => (type === "text" && mayBeKey(itop, name) ? respell : undefined),
  };
}
