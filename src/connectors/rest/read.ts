import { within } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import type { JsonObject } from "../../rows/index.js";
import type { ReadOptions, TableRead } from "../types.js";
import { readRecords } from "../untyped/records.js";
import { openClient } from "./client.js";
import { shownUrl } from "./errors.js";
import { createFlattener } from "./flatten.js";
import { readList } from "./list.js";
import { connectionSchema, sourceSchema } from "./settings.js";

/** Fetches every page before it gives a row, since the last may bring a new column. */
export async function readRest(endpoint: Endpoint, options: ReadOptions): Promise<TableRead> {
  const { settings } = connectionSchema.parse(endpoint.connection);
  const { listRequest } = sourceSchema.parse(endpoint.config);
  const client = openClient(settings, listRequest, options.signal);
  const place = shownUrl(client.url);
  const { flatten, withoutNullObjects } = createFlattener(options);
  const { pages, facts } = readList(client, listRequest, options);

  async function* records(): AsyncGenerator<JsonObject[]> {
    let count = 0;
    for await (const rows of pages) {
      yield rows.map((row) => {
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
