import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { codeOf } from "../../base/index.js";
import { stringifyJson } from "../../rows/index.js";
import type { DiffDestination, DiffDocument } from "../types.js";
import { DURABLE, findCollection, PRIMARY, requireRights } from "./collection.js";
import { MAX_DOCUMENT_BYTES } from "./edits.js";
import { jsonToBson } from "./encode.js";
import { DUPLICATE, serverCode } from "./errors.js";
import { type Place, type Server, withServer } from "./server.js";

/** Undefined if it doesn't fit a document, or has a value that BSON lacks. */
function asBson({ driver }: Server, document: object): object | undefined {
  try {
    const members = jsonToBson(driver, stringifyJson(document), false) as Map<string, unknown>;
    return driver.BSON.calculateObjectSize(members) < MAX_DOCUMENT_BYTES - 1_000
      ? Object.fromEntries(members)
      : undefined;
  } catch (error) {
    if (codeOf(error) === "VALUE_DOES_NOT_FIT") return undefined;
    throw error;
  }
}

/** Stores the whole as a file of JSON, and gives a document that has the file's id in place of the rows. */
async function asFile({ driver, db, ask }: Server, bucketName: string, document: DiffDocument): Promise<object> {
  const bucket = new driver.GridFSBucket(db, {
    readPreference: driver.ReadPreference.primary,
    bucketName,
    writeConcern: DURABLE,
  });
  const upload = bucket.openUploadStream(`${document.uuid}.json`);
  await ask(pipeline(Readable.from([Buffer.from(stringifyJson(document))]), upload));
  const { updates: _updates, inserts: _inserts, deletes: _deletes, ...rest } = document;
  return { ...rest, file: upload.id };
}

export function diffDestination(place: Place): DiffDestination {
  const name = place.collection;
  return {
    check: (signal) =>
      withServer(place, signal, async (server) => {
        await findCollection(server, name);
        await requireRights(server, name, ["find", "insert"]);
      }),
    write: (document, { signal }) =>
      withServer(place, signal, async (server) => {
        const collection = server.db.collection<{ _id: string }>(name);
        const _id = document.uuid;
        if (await server.ask(collection.findOne({ _id }, { ...PRIMARY, projection: { _id: 1 } }))) return;
        const stored = asBson(server, document) ?? (await asFile(server, name, document));
        await server.ask(collection.insertOne({ _id, ...stored }, { writeConcern: DURABLE })).catch(async (error) => {
          // Another process may have been first.
          if (serverCode(error) !== DUPLICATE || !(await server.ask(collection.findOne({ _id }, PRIMARY)))) throw error;
        });
      }),
  };
}
