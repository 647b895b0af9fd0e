import { RowtrailError } from "../base/index.js";
import type { Endpoint } from "../config/index.js";
import { refuseMissing } from "../config/index.js";
import type { ChangeLog } from "./change-log.js";
import { csv } from "./csv/index.js";
import { excel } from "./excel/index.js";
import { itop } from "./itop/index.js";
import { json } from "./json/index.js";
import { mongodb } from "./mongodb/index.js";
import { mysql } from "./mysql/index.js";
import { parquet } from "./parquet/index.js";
import { postgresql } from "./postgresql/index.js";
import { rest } from "./rest/index.js";
import { sqlserver } from "./sqlserver/index.js";
import { faker, staticRows } from "./static/index.js";
import type { Connector, Destination, DiffDestination, Moment, MomentOptions, Source } from "./types.js";
import { xml } from "./xml/index.js";

/** Every connector, by its `type` in the configuration. */
export const connectors: Record<string, Connector> = {
  Postgresql: postgresql,
  Sqlserver: sqlserver,
  Mysql: mysql,
  Mongodb: mongodb,
  Csv: csv,
  Json: json,
  Xml: xml,
  Excel: excel,
  Parquet: parquet,
  Rest: rest,
  Itop: itop,
  itop,
  Static: staticRows,
  Faker: faker,
};

function connectorOf(endpoint: Endpoint): Connector | undefined {
  refuseMissing(endpoint);
  return connectors[endpoint.type];
}

function unsupported(endpoint: Endpoint, role: string): never {
  throw new RowtrailError("BAD_CONFIG", `${endpoint.name} is of type ${endpoint.type}, which can't be a ${role}.`);
}

export function openSource(endpoint: Endpoint): Source {
  return connectorOf(endpoint)?.openSource(endpoint) ?? unsupported(endpoint, "source");
}

export async function openMoment(endpoint: Endpoint, options: MomentOptions): Promise<Moment> {
  return connectorOf(endpoint)?.openMoment?.(endpoint, options) ?? unsupported(endpoint, "group's source");
}

export const hasLog = ({ type }: Endpoint) => connectors[type]?.openLog !== undefined;

export async function openLog(endpoint: Endpoint, signal: AbortSignal): Promise<ChangeLog> {
  return connectorOf(endpoint)?.openLog?.(endpoint, signal) ?? unsupported(endpoint, "source with read: log");
}

export function openDestination(endpoint: Endpoint): Destination {
  return connectorOf(endpoint)?.openDestination?.(endpoint) ?? unsupported(endpoint, "destination");
}

export function openDiffDestination(endpoint: Endpoint): DiffDestination {
  return connectorOf(endpoint)?.openDiffDestination?.(endpoint) ?? unsupported(endpoint, "diff destination");
}

export async function sameDatabase(first: Endpoint, second: Endpoint, signal: AbortSignal): Promise<boolean> {
  if (first.name === second.name) return true;
  return first.type === second.type && ((await connectors[first.type]?.sameDatabase?.(first, second, signal)) ?? false);
}

export function feeds(destination: Endpoint, source: Endpoint): boolean {
  return destination.type === source.type && (connectors[source.type]?.feeds?.(destination, source) ?? false);
}

export async function isAlias(destination: Endpoint, signal: AbortSignal): Promise<boolean> {
  return (await connectors[destination.type]?.isAlias?.(destination, signal)) ?? false;
}

export async function sharesRows(
  first: Endpoint,
  second: Endpoint,
  signal: AbortSignal,
  firstIsAlias?: boolean,
): Promise<boolean> {
  return (
    first.type === second.type &&
    ((await connectors[first.type]?.sharesRows?.(first, second, signal, firstIsAlias)) ?? false)
  );
}
