import type { ZodType } from "zod";
import { quote, tableNameParts, within } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import type { Connector, Destination, WriteShape } from "../types.js";
import { previewCascades } from "./cascades.js";
import { checkTable } from "./check.js";
import { deliver } from "./deliver.js";
import { diffDestination } from "./diffs.js";
import { groupDestinationSettings, groupSourceSettings } from "./group-settings.js";
import { refuseLostHeirs } from "./heirs.js";
import { holdMoment } from "./moment.js";
import { isAlias, isOneDatabase, sharesRows } from "./overlap.js";
import { mentions } from "./query-text.js";
import { existingTable, readTable } from "./read.js";
import { respells } from "./respell.js";
import { reusing } from "./reuse.js";
import { withSession } from "./sessions.js";
import { destinationSettings, diffSettings, type TableSettings, tableSettings } from "./settings.js";
import { sourceSettings, tableSource } from "./source.js";
import { inSteps } from "./stepwise.js";
import type { Database } from "./types.js";
import { inspectTable } from "./witness.js";

/** Without the rest of its group, a table would seem to have lost its foreign keys. */
const alone = <Shape extends WriteShape>(shape: Shape): Shape => ({ ...shape, mirror: undefined });

/** A database's table, which can share a transaction with others. */
export interface TableDestination extends Destination {
  table: { database: Database; settings: TableSettings };
}

function destination(database: Database, config: unknown): TableDestination {
  const { dialect } = database;
  const settings = tableSettings(config);
  const { table, query, softDelete, uniqueColumns, skipColumns, emptyAsNull } = settings;
  const scope = query === undefined && !softDelete ? "" : ` ${JSON.stringify({ query, softDelete })}`;
  return {
    identity: `${dialect.system} ${database.address} ${table}${scope}`,
    table: { database, settings },
    uniqueColumns: uniqueColumns.length > 0 ? uniqueColumns : undefined,
    skipColumns,
    emptyAsNull,
    describe: (signal) =>
      withSession(database, "read", table, signal, async (session) => {
        const found = await session.describe(table);
        if (!found) return null;
        const generated = found.columns.filter((column) => column.generated).map((column) => column.name);
        const respelled = found.columns.filter(respells).map((column) => column.name);
        return {
          primaryKey: found.primaryKey.length > 0 ? found.primaryKey : undefined,
          generated,
          ...(respelled.length > 0 && { respelled }),
          ...(found.only && query === undefined && { withoutHeirs: true }),
        };
      }),
    refuseLostHeirs: (signal) =>
      withSession(database, "read", table, signal, async (session) =>
        refuseLostHeirs(session, await existingTable(session, table), "destination"),
      ),
    read: (options) => readTable(database, settings, options, true),
    marked: softDelete && {
      column: softDelete.field,
      read: (options) => readTable(database, { ...settings, onlyMarked: true }, options, true),
    },
    check: (shape, signal) =>
      withSession(database, "read", table, signal, (session) => checkTable(session, dialect, settings, shape)),
    inspect: (earlier, signal) =>
      withSession(database, "read", table, signal, (session) => inspectTable(session, dialect, settings, earlier)),
    async cascades(shape, batches, signal) {
      const [cascades = []] = await previewCascades(database, [{ settings, shape: alone(shape), batches }], signal);
      return cascades;
    },
    async deliver(write) {
      const [delivered] = await deliver(database, [{ settings, write: alone(write) }], {
        ...write,
        lock: `${write.lock} ${table}`,
      });
      return delivered?.witness ?? null;
    },
    async stepwise(signal) {
      const isLoose =
        dialect.hasLooseTables &&
        (await withSession(database, "read", table, signal, async (session) => session.lacksTransactions?.(table)));
      return isLoose ? inSteps(database, settings) : null;
    },
  };
}

/** A name without a schema may stand for a table of any. */
function readsTable(config: unknown, written: string): boolean {
  const partsOf = (name: string) =>
    tableNameParts(name)
      .map(({ text }) => text.toLowerCase())
      .reverse();
  const { table = "", query } = sourceSettings.parse(config);
  const parts = partsOf(written);
  if (query !== undefined) return mentions(query, parts[0] ?? "");
  return partsOf(table).every((part, at) => part === (parts[at] ?? part));
}

/** A connector for a kind of SQL database. */
export function databaseConnector(connection: ZodType, databaseOf: (endpoint: Endpoint) => Database): Connector {
  function open(endpoint: Endpoint): Database {
    try {
      return databaseOf(endpoint);
    } catch (error) {
      throw within(`the connection of ${quote(endpoint.name)}`, error);
    }
  }
  const claimOf = (endpoint: Endpoint) => ({
    database: reusing(open(endpoint)),
    settings: tableSettings(endpoint.config),
  });
  return {
    connection,
    source: sourceSettings,
    destination: destinationSettings,
    diff: diffSettings,
    groupSource: groupSourceSettings,
    groupDestination: groupDestinationSettings,
    sameDatabase: async (first, second, signal) => isOneDatabase(reusing(open(first)), reusing(open(second)), signal),
    openSource: (endpoint) => tableSource(reusing(open(endpoint)), endpoint.config),
    openMoment: async (endpoint, options) => holdMoment(open(endpoint), options),
    openDestination: (endpoint) => destination(reusing(open(endpoint)), endpoint.config),
    openDiffDestination: (endpoint) => diffDestination(open(endpoint), diffSettings.parse(endpoint.config).table),
    sharesRows: async (first, second, ...rest) => sharesRows(claimOf(first), claimOf(second), ...rest),
    isAlias: async (endpoint, signal) => isAlias(claimOf(endpoint), signal),
    feeds: (writer, source) =>
      open(writer).address === open(source).address && readsTable(source.config, tableSettings(writer.config).table),
  };
}
