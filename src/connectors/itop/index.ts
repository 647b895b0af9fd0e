import { hash } from "node:crypto";
import { quote, RowtrailError } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import { namesOf } from "../../rows/index.js";
import { inStepsOnly } from "../listed.js";
import { settleSecondsOf } from "../rest/settings.js";
import type { Connector, Destination, ReadOptions, WriteShape } from "../types.js";
import { configSchema, connectionSchema, type Itop, readColumns, readItop, serviceUrl } from "./settings.js";
import { isNoObject } from "./values.js";

function check(itop: Itop, { columns, key, compared }: WriteShape): string[] {
  const known = [...readColumns(itop), itop.soft?.field];
  const unread = key.find((name) => !known.includes(name));
  if (unread !== undefined) {
    throw new RowtrailError(
      "UNKNOWN_COLUMN",
      `The key column ${quote(unread)} isn't read from iTop. List it under unique_columns.`,
    );
  }
  const blind = compared?.find((name) => !known.includes(name));
  if (blind !== undefined) {
    throw new RowtrailError(
      "UNKNOWN_COLUMN",
      `The column ${quote(blind)} is compared, and isn't read from iTop, so a change to what insertionTransformers make of it could be missed. ` +
        "List it under link_columns if iTop has it, or else move those transformers to sourceTransformers.",
    );
  }
  const unwritten = namesOf(columns).filter((name) => !known.includes(name));
  return unwritten.length > 0
    ? [`iTop doesn't get ${unwritten.map(quote).join(", ")}, which comparison_columns doesn't list.`]
    : [];
}

function openDestination(endpoint: Endpoint): Destination {
  const itop = readItop(endpoint);
  const { settings, config, soft } = itop;
  const known = [...readColumns(itop), soft?.field];
  const reader = (marked: boolean) => async (options: ReadOptions) =>
    (await import("./read.js")).readWritten(itop, marked, options);
  return {
    identity: `Itop ${serviceUrl(settings.host)} ${config.datamodel} ${hash("sha256", config.oql_key.trim().replace(/\s+/g, " ")).slice(0, 12)}`,
    readBasis: JSON.stringify([known, config.link_columns, config.foreign_key_columns, soft]),
    uniqueColumns: config.unique_columns,
    skipColumns: config.skip_columns,
    emptyAsNull: true,
    keepsNames: true,
    assigned: ["id", ...config.link_columns],
    describe: async () => ({ generated: [] }),
    read: reader(false),
    marked: soft && { column: soft.field, read: reader(true) },
    readsAs: ({ name }, cell) => (known.includes(name) && !isNoObject(itop, name, cell) ? cell : null),
    check: async (shape) => check(itop, shape),
    ...inStepsOnly({
      batchSize: 1,
      moves: true,
      settleSeconds: settleSecondsOf(settings),
      open: async (write) => (await import("./writer.js")).openWriter(itop, write),
    }),
  };
}

export const itop: Connector = {
  connection: connectionSchema,
  source: configSchema,
  destination: configSchema,
  openSource: (endpoint) => ({
    read: async (options) => (await import("./read.js")).readSource(readItop(endpoint), options),
  }),
  openDestination,
  sharesRows: async (first, second) => openDestination(first).identity === openDestination(second).identity,
};
