import { quote, suggest } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import { namesOf, stringifyJson } from "../../rows/index.js";
import { DatabaseError } from "../database/sessions.js";
import type { Connector, Destination, WriteShape } from "../types.js";
import { fieldsFor } from "./addresses.js";
import { readsAs } from "./cells.js";
import { findCollection, findWritable, indexesOf, PRIMARY, requireRights } from "./collection.js";
import { deliver } from "./deliver.js";
import { diffDestination } from "./diffs.js";
import { filterToBson, isEmpty, isPlainName } from "./filter.js";
import { readCollection } from "./read.js";
import { addressOf, type Place, type Server, withServer } from "./server.js";
import {
  type CollectionSettings,
  collectionSettings,
  connection,
  destinationSettings,
  diffSettings,
  sourceSettings,
} from "./settings.js";
import { inSteps } from "./stepwise.js";
import { inspect } from "./witness.js";

const placeOf = (endpoint: Endpoint): Place => ({
  endpoint,
  collection: collectionSettings(endpoint.config).collection,
});

const pathOf = (endpoint: Endpoint) => `${addressOf(endpoint).address} ${placeOf(endpoint).collection}`;

async function check(server: Server, settings: CollectionSettings, shape: WriteShape): Promise<string[]> {
  const { collection, skipColumns } = settings;
  const names = namesOf(fieldsFor(server.driver, shape).all.map(({ column }) => column));
  const unknown = shape.asFound ? undefined : skipColumns.find((name) => name !== "_id" && !names.includes(name));
  if (unknown !== undefined)
    throw new DatabaseError(
      "UNKNOWN_COLUMN",
      `skipColumns names ${quote(unknown)}, which isn't written. ${suggest(unknown, names)}`,
    );
  const found = await findWritable(server, collection);
  const creating = found || shape.key.includes("_id") ? [] : ["createIndex"];
  await requireRights(server, collection, ["find", "insert", "update", "remove", ...creating]);
  const filter = filterToBson(server.driver, settings.filter);
  await server.ask(server.db.collection(collection).findOne(filter, { ...PRIMARY, projection: { _id: 1 } }));
  if (!found || shape.key.includes("_id") || !shape.key.every(isPlainName)) return [];
  const leading = [...shape.key, ...Object.keys(settings.filter)];
  if ((await indexesOf(server, collection)).some(({ fields }) => leading.includes(fields[0] ?? ""))) return [];
  const index = stringifyJson(Object.fromEntries(shape.key.map((name) => [name, 1])));
  return [
    `The collection ${collection} has no index on the key, so each 2,000 changes take a scan. Run db.getCollection(${quote(collection)}).createIndex(${index}).`,
  ];
}

function openDestination(endpoint: Endpoint): Destination {
  const [place, settings] = [placeOf(endpoint), collectionSettings(endpoint.config)];
  const { collection, filter, projection, uniqueFields, skipColumns } = settings;
  let replicated: boolean | undefined;
  return {
    identity: `mongodb ${pathOf(endpoint)}${isEmpty(filter) ? "" : ` ${stringifyJson(filter)}`}`,
    readBasis: isEmpty(projection) ? undefined : stringifyJson(projection),
    uniqueColumns: uniqueFields.length > 0 ? uniqueFields : undefined,
    skipColumns,
    takesTags: true,
    readsAs,
    describe: (signal) =>
      withServer(place, signal, async (server) => {
        replicated = server.replicated;
        const found = await findWritable(server, collection);
        return found ? { ...(uniqueFields.length > 0 && { primaryKey: uniqueFields }), generated: [] } : null;
      }),
    read: (options) => readCollection(place, settings, options, "destination"),
    check: (shape, signal) => withServer(place, signal, (server) => check(server, settings, shape)),
    inspect: (earlier, signal) => withServer(place, signal, (server) => inspect(server, settings, earlier)),
    deliver: (write) => deliver(place, settings, write),
    async stepwise(signal) {
      replicated ??= await withServer(place, signal, async (server) => server.replicated);
      return replicated ? null : inSteps(place, settings);
    },
    whenTooLarge: inSteps(place, settings),
  };
}

async function sharesRows(first: Endpoint, second: Endpoint, signal: AbortSignal): Promise<boolean> {
  const [one, other] = [collectionSettings(first.config), collectionSettings(second.config)];
  if (one.collection !== other.collection || addressOf(first).database !== addressOf(second).database) return false;
  const idOf = (endpoint: Endpoint) =>
    withServer(placeOf(endpoint), signal, async (server) => (await findCollection(server, one.collection))?.uuid);
  if (pathOf(first) !== pathOf(second)) {
    const id = await idOf(first);
    // A pipeline that can't reach its collection writes nothing, and mustn't stop the other.
    if (!id || id !== (await idOf(second).catch(() => undefined))) return false;
  }
  if (isEmpty(one.filter) || isEmpty(other.filter) || stringifyJson(one.filter) === stringifyJson(other.filter))
    return true;
  return withServer(placeOf(first), signal, async ({ db, driver, ask }) => {
    const $and = [one, other].map(({ filter }) => filterToBson(driver, filter));
    return (
      (await ask(db.collection(one.collection).findOne({ $and }, { ...PRIMARY, projection: { _id: 1 } }))) !== null
    );
  });
}

export const mongodb: Connector = {
  connection,
  source: sourceSettings,
  destination: destinationSettings,
  diff: diffSettings,
  openSource: (endpoint) => ({
    read: (options) => readCollection(placeOf(endpoint), collectionSettings(endpoint.config), options, "source"),
  }),
  openDestination,
  openDiffDestination: (endpoint) => diffDestination(placeOf(endpoint)),
  feeds: (destination, source) => pathOf(destination) === pathOf(source),
  sharesRows,
};
