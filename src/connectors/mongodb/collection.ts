// What a collection is, and what is done to it as a whole.

import type { ClientSession, CollationOptions, Document } from "mongodb";
import { quote, suggest } from "../../base/index.js";
import { DatabaseError } from "../database/sessions.js";
import type { WriteShape } from "../types.js";
import { ALREADY_THERE, DUPLICATE, serverCode, UNAUTHORIZED } from "./errors.js";
import { fieldNamed, filterToBson, isEmpty, isPlainName } from "./filter.js";
import type { Server } from "./server.js";
import type { CollectionSettings } from "./settings.js";

export const PRIMARY = { readPreference: "primary" } as const;
/** Whatever the connection string says: a write that isn't durable would be logged as delivered, and then be lost. */
export const DURABLE = { w: "majority", wtimeout: 60_000 } as const;
const KEY_INDEX = "rowtrail_key";

export interface Found {
  /** `collection`, `capped collection`, `view` or `timeseries`. */
  type: string;
  uuid: string;
  collation: CollationOptions | undefined;
}

async function listed({ db, ask }: Server, filter: Document): Promise<Document[]> {
  return ask(db.listCollections(filter, PRIMARY).toArray()).catch((error) => {
    // A user with rights on single collections may ask only for their names.
    if (serverCode(error) !== UNAUTHORIZED) throw error;
    return ask(db.listCollections(filter, { ...PRIMARY, nameOnly: true, authorizedCollections: true }).toArray());
  });
}

export async function findCollection(server: Server, name: string): Promise<Found | undefined> {
  const [found] = await listed(server, { name });
  if (!found) return undefined;
  const { type, options, info } = found;
  return {
    type: options?.capped ? "capped collection" : type,
    uuid: String(info?.uuid),
    collation: options?.collation,
  };
}

export async function existingCollection(server: Server, name: string): Promise<Found> {
  const found = await findCollection(server, name);
  if (found) return found;
  await requireRights(server, name, ["find"]);
  const names = (await listed(server, {})).map((each) => String(each.name));
  throw new DatabaseError("UNKNOWN_TABLE", `there is no such collection. ${suggest(name, names)}`);
}

/** The same for one that is to be written. */
export async function findWritable(server: Server, name: string): Promise<Found | undefined> {
  const found = await findCollection(server, name);
  if (!found || found.type === "collection") return found;
  throw new DatabaseError(
    "BAD_CONFIG",
    `it is a ${found.type}, which can't be kept equal. Name an ordinary collection.`,
  );
}

export async function requireRights({ db, ask }: Server, name: string, actions: readonly string[]): Promise<void> {
  const { authInfo } = await ask(db.command({ connectionStatus: 1, showPrivileges: true }));
  const [user] = authInfo.authenticatedUsers;
  if (!user) return;
  const held = new Set(
    authInfo.authenticatedUserPrivileges.flatMap(({ resource, actions }: Document) =>
      resource.anyResource || (["", db.databaseName].includes(resource.db) && ["", name].includes(resource.collection))
        ? actions
        : [],
    ),
  );
  const lacking = held.has("anyAction") ? [] : actions.filter((action) => !held.has(action));
  if (lacking.length === 0) return;
  const role = `{role: "${actions.length > 1 ? "readWrite" : "read"}", db: ${quote(db.databaseName)}}`;
  throw new DatabaseError(
    "DATABASE_REFUSED",
    `the user may not ${lacking.join(", ")} here. Run db.getSiblingDB(${quote(user.db)}).grantRolesToUser(${quote(user.user)}, [${role}]).`,
  );
}

export async function indexesOf({ db, ask }: Server, name: string): Promise<{ name?: string; fields: string[] }[]> {
  const indexes = await ask(db.collection(name).indexes(PRIMARY)).catch((error) =>
    serverCode(error) === UNAUTHORIZED ? [] : Promise.reject(error),
  );
  return indexes.map(({ name, key }) => ({ name, fields: Object.keys(key) }));
}

export interface Reshaping {
  server: Server;
  settings: CollectionSettings;
  /** A transaction. */
  session?: ClientSession;
}

export function command({ server: { db, ask }, session }: Reshaping, body: Document): Promise<Document> {
  return ask(db.command(session ? body : { ...body, writeConcern: DURABLE }, { session }));
}

/** With a filter it isn't unique, since documents that aren't ours may have the same key. */
async function indexKey(
  work: Reshaping,
  key: readonly string[],
  unique = isEmpty(work.settings.filter),
): Promise<void> {
  if (key.includes("_id") || !key.every(isPlainName)) return;
  const index = { name: KEY_INDEX, key: new Map(key.map((name) => [name, 1])), unique };
  await command(work, { createIndexes: work.settings.collection, indexes: [index] });
}

export async function createCollection(work: Reshaping, key: readonly string[]): Promise<void> {
  await command(work, { create: work.settings.collection }).catch((error) => {
    if (work.session || serverCode(error) !== ALREADY_THERE) throw error;
  });
  await indexKey(work, key);
}

/** Our index follows the pipeline's key. Until all documents have the new one, it isn't unique. */
export async function followKey(work: Reshaping, { key, owned, otherKeys = [], lacking }: WriteShape): Promise<void> {
  const { server, settings } = work;
  if (!owned || otherKeys.length === 0 || lacking) return;
  const ours = (await indexesOf(server, settings.collection)).find(({ name }) => name === KEY_INDEX);
  if (ours && String(ours.fields.toSorted()) === String(key.toSorted())) return;
  if (ours) await command(work, { dropIndexes: settings.collection, index: KEY_INDEX });
  await indexKey(work, key).catch((error) => {
    if (serverCode(error) !== DUPLICATE) throw error;
    return indexKey(work, key, false);
  });
}

export const withoutField = (name: string) => ({
  $replaceWith: { $unsetField: { field: { $literal: name }, input: "$$ROOT" } },
});

/** Renames fields in each of our documents that has the old one and not the new, so a repeat finishes what was left. */
export async function renameFields(work: Reshaping, { renames = [] }: WriteShape): Promise<void> {
  const { server, settings } = work;
  const has = (name: string) => ({ $ne: [{ $type: fieldNamed(name) }, "missing"] });
  for (const { from, to } of renames.filter(({ from, to }) => from !== "_id" && to !== "_id")) {
    const ours = server.db.collection(settings.collection);
    const index = (await indexesOf(server, settings.collection)).find(({ name }) => name === KEY_INDEX);
    const isKey = index?.fields.includes(from);
    if (isKey) await command(work, { dropIndexes: settings.collection, index: KEY_INDEX });
    const due = {
      $and: [filterToBson(server.driver, settings.filter), { $expr: { $and: [has(from), { $not: [has(to)] }] } }],
    };
    const moved = {
      $replaceWith: { $setField: { field: { $literal: to }, input: "$$ROOT", value: fieldNamed(from) } },
    };
    await server.ask(ours.updateMany(due, [moved, withoutField(from)], { writeConcern: DURABLE }));
    if (isKey) await indexKey(work, index?.fields.map((name) => (name === from ? to : name)) ?? []);
  }
}
