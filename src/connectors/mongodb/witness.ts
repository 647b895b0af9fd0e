// A collection's witness is the number of our documents and the sum of their hashes. A transaction takes out the
// documents that it replaces and adds those that it writes, so whatever anyone else wrote stays unaccounted for.

import { hash } from "node:crypto";
import type { ClientSession, Document } from "mongodb";
import * as z from "zod";
import { counted } from "../../base/index.js";
import { plainDecimal } from "../../rows/index.js";
import { DatabaseError } from "../database/sessions.js";
import type { Inspection, Witness } from "../types.js";
import { existingCollection, PRIMARY } from "./collection.js";
import { RAW, rawBatches } from "./decode.js";
import { filterToBson } from "./filter.js";
import type { Server } from "./server.js";
import type { CollectionSettings } from "./settings.js";

export const collectionWitness = z.object({
  collection: z.string(),
  onServer: z.boolean(),
  rows: z.number(),
  sum: z.string().regex(/^-?\d+$/),
});

export interface Tally {
  rows: number;
  sum: bigint;
}

// Before 8.3, the server's only hash takes 1.5 for 1.6, so documents are fetched and hashed here.
const TEXT = { $toString: { $serializeEJSON: { input: "$$ROOT", relaxed: false } } };
const HASH = {
  $toDecimal: { $convert: { input: { $hash: { input: TEXT, algorithm: "xxh64" } }, to: "long", byteOrder: "little" } },
};
/** So is a document whose text could pass the server's limit. */
const IS_LARGE = { $gt: [{ $bsonSize: "$$ROOT" }, 1_000_000] };

export async function hashesOnServer({ db, ask }: Server): Promise<boolean> {
  const trial = db.aggregate([{ $documents: [{ a: 1 }] }, { $project: { hash: HASH } }], PRIMARY);
  return ask(trial.toArray()).then(
    () => true,
    (error) => (error instanceof DatabaseError && !error.transient ? false : Promise.reject(error)),
  );
}

/** Gives the tally of those of our documents that match. */
export function tallier(server: Server, settings: CollectionSettings, onServer: boolean, session?: ClientSession) {
  const collection = server.db.collection(settings.collection);
  const options = session ? { session } : ({ ...PRIMARY, readConcern: { level: "local" } } as const);
  return async (match: Document): Promise<Tally> => {
    const ours = [filterToBson(server.driver, settings.filter), match];
    const tally = { rows: 0, sum: 0n };
    if (onServer) {
      const $group = { _id: IS_LARGE, rows: { $sum: 1 }, sum: { $sum: { $cond: [IS_LARGE, 0, HASH] } } };
      const groups = await server.ask(
        collection.aggregate([{ $match: { $and: ours } }, { $group }], options).toArray(),
      );
      const small = groups.find(({ _id }) => !_id);
      if (small) Object.assign(tally, { rows: Number(small.rows), sum: BigInt(plainDecimal(String(small.sum)) ?? 0) });
      if (!groups.some(({ _id }) => _id)) return tally;
      ours.push({ $expr: IS_LARGE });
    }
    for await (const batch of rawBatches(server, collection.find({ $and: ours }, { ...options, ...RAW }))) {
      tally.rows += batch.length;
      for (const bytes of batch) tally.sum += hash("sha256", bytes, "buffer").readBigInt64LE();
    }
    return tally;
  };
}

export async function inspect(
  server: Server,
  settings: CollectionSettings,
  given: Witness | null,
): Promise<Inspection> {
  const { uuid } = await existingCollection(server, settings.collection);
  const onServer = await hashesOnServer(server);
  const { rows, sum } = await tallier(server, settings, onServer)({});
  const witness = { collection: uuid, onServer, rows, sum: String(sum) };
  const earlier = collectionWitness.safeParse(given).data;
  const differing = (difference: string) => ({ witness, difference });
  if (earlier?.onServer !== onServer) return differing("there is no record of what the collection held");
  if (earlier.rows !== rows)
    return differing(`the collection has ${counted(rows, "document")}, and had ${earlier.rows}`);
  if (earlier.collection !== uuid) return differing("the collection was replaced");
  return earlier.sum === witness.sum ? { witness } : differing("documents of the collection were written by others");
}
