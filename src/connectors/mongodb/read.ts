// Any document may bring a new field, so all are fetched into a spool before the first row is given.

import { hash } from "node:crypto";
import type { Document, FindOptions } from "mongodb";
import { quote, RowtrailError } from "../../base/index.js";
import { type Column, isTagged, type JsonObject, MAX_BATCH_BYTES, stringifyJson } from "../../rows/index.js";
import { firstSightings } from "../../transformers/index.js";
import { convertedBatches } from "../convert.js";
import { type Spool, withSpool } from "../spool.js";
import type { ReadFacts, ReadOptions, TableRead } from "../types.js";
import { cellReader } from "./cells.js";
import { existingCollection, PRIMARY } from "./collection.js";
import { type Fields, fieldsOf, isNothing, MISSING, nested, RAW, rawBatches, type Value } from "./decode.js";
import { jsonToBson } from "./encode.js";
import { filterToBson, settingToBson } from "./filter.js";
import { type Place, type Server, withServer } from "./server.js";
import type { CollectionSettings } from "./settings.js";
import { destinationColumns, note, type Survey, sourceColumns } from "./survey.js";

const PIECE_CHARACTERS = MAX_BATCH_BYTES / 16;
/** More repeated keys than this are no accident of timing. */
const MOST_REPEATS = 10_000;

/** A document in the spool: its `_id` and its key where they are needed, and its fields by their numbers. */
type Line = [id: string, key: string, ...fields: [number, string, string][]];

interface Reading {
  server: Server;
  settings: CollectionSettings;
  options: ReadOptions;
  key: readonly string[];
  isSource: boolean;
  spool: Spool;
  survey: Survey;
}

const isOff = (value: unknown) => value === 0 || value === false;

function partOf(fields: Fields, names: readonly string[]): string {
  const values = names.flatMap((name) => fields.filter(([each]) => each === name));
  return values.length === names.length ? values.map(([, value]) => nested(value)).join() : "";
}

function find({ server: { db, driver }, settings, isSource }: Reading, more: Document[], options: FindOptions) {
  const { _id, ...others } = settings.projection;
  const projection = settingToBson(driver, isOff(_id) ? others : settings.projection) as Document;
  const filter = { $and: [filterToBson(driver, settings.filter), ...more] };
  return db
    .collection(settings.collection)
    .find(filter, { ...options, ...(isSource ? { projection } : PRIMARY), ...RAW });
}

/** Without a snapshot, a key can pass to another document during the read. Gives the ids of those that lost theirs. */
async function formerHolders(reading: Reading, repeated: ReadonlySet<string>): Promise<Set<string>> {
  const { server, spool, options, key } = reading;
  const holders = new Map<string, string>();
  for await (const lines of spool.replay<Line[]>(JSON.parse, options.signal)) {
    for (const [id, key] of lines) if (repeated.has(key) && holders.size < 2 * MOST_REPEATS) holders.set(id, key);
  }
  const ids = [...holders.keys()].map((id) => jsonToBson(server.driver, id, true));
  for await (const batch of rawBatches(server, find(reading, [{ _id: { $in: ids } }], {}))) {
    for (const fields of batch.map((bytes) => fieldsOf(server.driver, bytes))) {
      const id = partOf(fields, ["_id"]);
      if (holders.get(id) === partOf(fields, key)) holders.delete(id);
    }
  }
  return new Set(holders.keys());
}

async function fetchAll(reading: Reading): Promise<{ facts: ReadFacts; stale: Set<string> }> {
  const { server, settings, options, key, isSource, spool, survey } = reading;
  const { type, uuid } = await existingCollection(server, settings.collection);
  // A destination's read mustn't be older than its witness, as a snapshot can be.
  const snapshot = isSource && server.replicated && type !== "capped collection" && type !== "timeseries";
  // An _id never changes, so in its order a document that is updated neither comes twice nor slips past.
  const byId = !snapshot && type === "collection" && typeof settings.projection._id !== "string";
  const hint = options.confirming && !/"\$(text|near)/.test(stringifyJson(settings.filter)) ? { _id: 1 } : undefined;
  const session = server.client.startSession();
  const cursor = find(reading, [], {
    session,
    readConcern: { level: snapshot ? "snapshot" : "local" },
    ...(byId && { sort: { _id: 1 }, allowDiskUse: true, hint }),
  });
  await server.ask(cursor.hasNext());
  const position = session.operationTime && { lineage: uuid, order: String(session.operationTime.toBigInt()) };

  const hidesId = isSource && isOff(settings.projection._id);
  const [isNew, repeated] = [firstSightings(), new Set<string>()];
  let [lastId, piece] = ["", ""];
  const flush = () => spool.add(`[${piece.slice(1)}]`);
  for await (const batch of rawBatches(server, cursor)) {
    for (const bytes of batch) {
      const fields = fieldsOf(server.driver, bytes);
      const id = byId ? partOf(fields, ["_id"]) : "";
      if (id !== "" && id === lastId) continue;
      lastId = id;
      const line: Line = [id, id === "" || key.includes("_id") ? "" : partOf(fields, key)];
      if (line[1] !== "" && !isNew(line[1]) && repeated.size < MOST_REPEATS) repeated.add(line[1]);
      for (const [name, value] of fields)
        if (!hidesId || name !== "_id") line.push([note(survey, name, value), value.type, value.text]);
      survey.documents++;
      piece += `,${JSON.stringify(line)}`;
      if (piece.length < PIECE_CHARACTERS) continue;
      await flush();
      piece = "";
    }
    options.onFetched?.(survey.documents);
  }
  await flush();
  const stale = repeated.size > 0 ? await formerHolders(reading, repeated) : new Set<string>();
  return { facts: snapshot ? { position } : { mayMiss: true }, stale };
}

/** Whether a destination's projection has a field, or a part of it. */
function shownBy(projection: JsonObject): (name: string) => boolean {
  const included = Object.keys(projection).filter((path) => !isOff(projection[path]));
  return (name) =>
    !isOff(projection[name]) &&
    (included.length === 0 || name === "_id" || included.some((path) => path === name || path.startsWith(`${name}.`)));
}

function rowMaker({ fields }: Survey, columns: readonly Column[], key: readonly string[]) {
  const readers = columns.map((column) => {
    const [index, read] = [fields.get(column.name)?.index ?? -1, cellReader(column)];
    const isKey = isTagged(column) && key.includes(column.name);
    return (values: Value[]) => {
      const value = values[index] ?? MISSING;
      return isKey && isNothing(value) ? null : read(value);
    };
  });
  return ([, , ...given]: Line) => {
    const values: Value[] = new Array(fields.size);
    for (const [index, type, text] of given) values[index] = { type, text };
    return readers.map((read) => read(values));
  };
}

export function readCollection(
  at: Place,
  settings: CollectionSettings,
  options: ReadOptions,
  role: "source" | "destination",
): Promise<TableRead> {
  const [{ signal }, isSource, place] = [options, role === "source", `collection ${settings.collection}`];
  const ownKey = settings.uniqueFields.length > 0 ? settings.uniqueFields : ["_id"];
  const key = options.key.length > 0 ? options.key : ownKey;
  return withSpool(async (spool) => {
    const survey: Survey = { documents: 0, fields: new Map() };
    const { facts, stale } = await withServer(at, signal, (server) =>
      fetchAll({ server, settings, options, key, isSource, spool, survey }),
    );
    const unknown = isSource && survey.documents > 0 && settings.uniqueFields.find((name) => !survey.fields.has(name));
    if (unknown)
      throw new RowtrailError("UNKNOWN_COLUMN", `${place}: no document has ${quote(unknown)}. Correct uniqueFields.`);
    const scope = hash("sha256", stringifyJson([settings.collection, settings.projection])).slice(0, 16);
    const shape = isSource
      ? { columns: sourceColumns(survey, options, scope) }
      : destinationColumns(survey, options, shownBy(settings.projection));
    const stored = options.whole && "stored" in shape ? shape.stored : undefined;
    const rowOf = rowMaker(survey, [...shape.columns, ...(stored ?? [])], key);
    const lines = spool.replay<Line[]>(JSON.parse, signal);
    const hasKey = ownKey.every((name) => survey.fields.has(name));
    return {
      place,
      columns: shape.columns,
      stored,
      primaryKey: hasKey ? ownKey : undefined,
      rowsExpected: survey.documents,
      batches: convertedBatches(lines, (line) => (stale.has(line[0]) ? [] : [rowOf(line)]), { place, signal }),
      facts: () => facts,
      close: spool.close,
    };
  });
}
