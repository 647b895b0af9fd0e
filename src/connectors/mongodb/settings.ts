import * as z from "zod";
import type { JsonObject } from "../../rows/index.js";
import { filled, isPlaceholder, NAMES_A_SERVER, names, serverSettings } from "../database/settings.js";

/** The hosts, the database and the parameters. The driver reads the rest. */
export const CONNECTION_STRING = /^mongodb(?:\+srv)?:\/\/(?:[^/]*@)?([^/?@]+)(?:\/([^?]*))?(?:\?(.*))?$/s;

export const connection = z.strictObject({
  settings: z
    .strictObject({
      ...serverSettings,
      connection_string: filled
        .refine(
          (text) => isPlaceholder(text) || CONNECTION_STRING.test(text),
          "Write it as mongodb://user:password@host:27017, with any of : / ? # @ % in the password percent-encoded",
        )
        .optional()
        .describe("Takes priority over host, port, username and password"),
      tls: z.boolean().optional().describe("Encrypt, and check the server's certificate"),
    })
    .refine(...NAMES_A_SERVER)
    .refine(
      ({ database, connection_string: text = "" }) => database || CONNECTION_STRING.exec(text)?.[2],
      "Give database",
    ),
});

const collection = z
  .string()
  .regex(/^(?!system\.)[^$\0]+$/, "Give a collection's name, which has no $")
  .describe("The collection");
const document = z.record(z.string(), z.unknown());

const reading = {
  collection,
  filter: document
    .optional()
    .describe(
      "A MongoDB query that selects this pipeline's documents, with `{$oid: …}` and `{$date: …}` for those values",
    ),
  projection: document.optional().describe("The fields to read, or to leave out"),
  uniqueFields: names
    .optional()
    .describe("The fields that address a document. Default: _id in a source, and the key in a destination"),
  unique_fields: names.optional().describe("Another spelling of `uniqueFields`"),
};

export const sourceSettings = z.strictObject(reading);

export const destinationSettings = z.strictObject({
  ...reading,
  projection: z
    .record(z.string(), z.union([z.boolean(), z.literal([0, 1])]))
    .optional()
    .describe("Which fields destinationTransformers see, beside those that are written"),
  skipColumns: names.optional().describe("Written on insert and never updated, as `_id` always is"),
});

export const diffSettings = z.strictObject({ collection });

/** What one pipeline says about a collection. */
export interface CollectionSettings {
  collection: string;
  filter: JsonObject;
  projection: JsonObject;
  uniqueFields: string[];
  skipColumns: string[];
}

/** `config` has passed one of the schemas above. */
export function collectionSettings(config: unknown): CollectionSettings {
  const given = config as z.infer<typeof destinationSettings>;
  return {
    collection: given.collection,
    filter: (given.filter ?? {}) as JsonObject,
    projection: given.projection ?? {},
    uniqueFields: [given.uniqueFields ?? given.unique_fields ?? []].flat(),
    // MongoDB never changes a document's _id.
    skipColumns: [...new Set(["_id", ...[given.skipColumns ?? []].flat()])],
  };
}
