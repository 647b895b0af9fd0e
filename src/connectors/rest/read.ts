import { within } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import type { JsonObject } from "../../rows/index.js";
import { isJsonObject, type Json } from "../../rows/index.js";
import type { ReadOptions, TableRead } from "../types.js";
import { readRecords } from "../untyped/records.js";
import { openClient } from "./client.js";
import { shownUrl } from "./errors.js";
import { createFlattener } from "./flatten.js";
import { type ListOptions, readList } from "./list.js";
import { isMarked, type Outlet } from "./outlet.js";
import { connectionSchema, type ListRequest, type Settings, sourceSchema } from "./settings.js";

/** Fetches every page before it gives a row, since the last may bring a new column. */
async function readTable(
  settings: Settings,
  listRequest: ListRequest,
  options: ReadOptions & ListOptions,
  chosen = (rows: JsonObject[]) => rows,
): Promise<TableRead> {
  const client = openClient(settings, listRequest, options.signal);
  const place = shownUrl(client.url);
  const { flatten, withoutNullObjects } = createFlattener(options);
  const { pages, facts } = readList(client, listRequest, options);

  async function* records(): AsyncGenerator<JsonObject[]> {
    let count = 0;
    for await (const rows of pages) {
      yield chosen(rows).map((row) => {
        count++;
        try {
          return flatten(row);
        } catch (error) {
          throw within(`${place}, row ${count}`, error);
        }
      });
    }
  }

  try {
    return { ...withoutNullObjects(await readRecords({ place, records: records() }, options)), facts };
  } finally {
    await client.close();
  }
}

export function readRest({ connection, config }: Endpoint, options: ReadOptions): Promise<TableRead> {
  return readTable(connectionSchema.parse(connection).settings, sourceSchema.parse(config).listRequest, options);
}

function withoutEmptyText(value: Json): Json {
  if (!isJsonObject(value)) return value === "" ? null : value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, withoutEmptyText(member)]));
}

/** A destination's live rows, or its marked ones. A row that the read missed would be created again, so it is thorough. */
export function readWritten(outlet: Outlet, marked: boolean, options: ReadOptions): Promise<TableRead> {
  // An object that was written whole is read whole.
  const whole = options.previous.filter(({ type }) => type === "json");
  const declared = new Map(whole.map(({ name }) => [name, { type: "json" as const }]));
  const chosen = (rows: JsonObject[]) =>
    rows
      .filter((row) => isMarked(outlet, row) === marked)
      .map((row) => (outlet.isForm ? (withoutEmptyText(row) as JsonObject) : row));
  return readTable(outlet.settings, outlet.config.listRequest, { ...options, declared, thorough: true }, chosen);
}
