// Several tables of one database as one destination. Each function takes all of a group's tables, in any order.
import { RowtrailError } from "../base/index.js";
import { previewCascades } from "./database/cascades.js";
import { named } from "./database/columns.js";
import type { TableDestination } from "./database/connector.js";
import { deliver } from "./database/deliver.js";
import { madeOf, requiredColumns, sourceLinks, wantedOf } from "./database/mirror.js";
import { withTables } from "./database/parts.js";
import type { End } from "./database/references.js";
import { OUR_NAME } from "./database/rules.js";
import type { TableLink } from "./order.js";
import type { Cascade, Delivered, Destination, TableWrite, Turn, WriteBatch, WriteShape } from "./types.js";

export interface GroupTable {
  destination: Destination;
  shape: WriteShape;
}

const tableOf = (destination: Partial<TableDestination> | undefined) => destination?.table;

/** The tables' database, and each table with its settings. */
function inOneDatabase<T extends { destination: Destination }>(tables: readonly T[]) {
  const database = tableOf(tables[0]?.destination)?.database;
  const members = tables.map((each) => {
    const [table, { identity }] = [tableOf(each.destination), each.destination];
    if (table && table.database.address === database?.address) return { ...each, settings: table.settings };
    const advice = "Give the group one Postgres, SQL Server or MySQL destination.";
    throw new RowtrailError("BAD_CONFIG", `${identity} can't share a transaction with the other tables. ${advice}`);
  });
  return { database, members };
}

/**
 * As `Destination.deliver`, for all the tables in one transaction. An `unchanged` one is there with all its columns and
 * has no rows to write, so it costs nothing unless it lags behind.
 */
export async function deliverTables(
  tables: readonly { destination: Destination; write: TableWrite; unchanged?: boolean }[],
  turn: Turn,
): Promise<Delivered[]> {
  const { database, members } = inOneDatabase(tables);
  return database ? deliver(database, members, turn) : [];
}

/** For each table, whether a delivery would change its constraints, even without rows. */
export function lagsBehind(tables: readonly GroupTable[]): boolean[] {
  const { database, members } = inOneDatabase(tables);
  const wanted = database ? wantedOf(database.dialect.system, members) : [];
  return members.map(({ shape }, at) => wanted[at] !== undefined && wanted[at].digest !== madeOf(shape).digest);
}

/** As `Destination.cascades`, by the table that sets them off. A table without changes needs no batches. */
export async function cascadesOf(
  tables: readonly (GroupTable & { batches?: AsyncIterable<WriteBatch> })[],
  signal: AbortSignal,
): Promise<Cascade[][]> {
  const { database, members } = inOneDatabase(tables);
  return database && tables.some(({ batches }) => batches)
    ? previewCascades(database, members, signal)
    : tables.map(() => []);
}

async function linksInOneDatabase(tables: readonly GroupTable[], signal: AbortSignal): Promise<TableLink[]> {
  const { database, members } = inOneDatabase(tables);
  if (!database) return [];
  const names = members.map(({ settings }) => settings.table);
  const { ids, keys } = await withTables(database, "read", members, signal, async (session) => {
    const found = await session.idsOf(names);
    const existing = found.flatMap((id) => id ?? []);
    return { ids: found, keys: existing.length > 0 ? await session.referencesTo(existing, names[0] ?? "") : [] };
  });
  const positionsOf = (end: End) => ids.flatMap((id, at) => (id && end.members.includes(id) ? at : []));
  const writtenAt = (at: number, name: string) => named(members[at]?.shape.columns ?? [], name)?.name ?? name;
  const theirs = keys
    .filter(({ name }) => !OUR_NAME.test(name))
    .flatMap((key) =>
      positionsOf(key.child).flatMap((child) =>
        positionsOf(key.parent).map((parent) => ({
          child,
          parent,
          columns: key.columns.map((pair) => writtenAt(child, pair.child)),
          parentColumns: key.columns.map((pair) => writtenAt(parent, pair.parent)),
        })),
      ),
    );
  const isOurs = (at: number) => members[at]?.shape.owned || ids[at] === undefined;
  const ours = sourceLinks(members)
    .filter(({ child, parent }) => isOurs(child) && isOurs(parent))
    .map(({ child, parent, columns, parentColumns }) => ({ child, parent, columns, parentColumns }));
  const firm = new Set(theirs.map((link) => JSON.stringify(link)));
  return [...new Map([...theirs, ...ours].map((link) => [JSON.stringify(link), link])).values()].map((link) => {
    const shape = members[link.child]?.shape;
    const required = shape ? requiredColumns(shape) : [];
    return {
      ...link,
      optional: link.columns.some((name) => !required.includes(name)),
      firm: firm.has(JSON.stringify(link)),
    };
  });
}

/**
 * The foreign keys among the tables: those that people made, and those that Rowtrail's own tables have or will get.
 * These may be any destinations, such as those of separate pipelines.
 */
export async function linksAmong(tables: readonly GroupTable[], signal: AbortSignal): Promise<TableLink[]> {
  const addresses = tables.map(({ destination }) => tableOf(destination)?.database.address);
  const links: TableLink[] = [];
  for (const address of new Set(addresses.filter(Boolean))) {
    const positions = [...addresses.keys()].filter((at) => addresses[at] === address);
    const found = await linksInOneDatabase(
      positions.flatMap((at) => tables[at] ?? []),
      signal,
    );
    for (const link of found)
      links.push({ ...link, child: positions[link.child] ?? 0, parent: positions[link.parent] ?? 0 });
  }
  return links;
}
