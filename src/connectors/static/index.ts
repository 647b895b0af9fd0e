import { hash } from "node:crypto";
import * as z from "zod";
import { visible } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import { type JsonObject, stringifyJson } from "../../rows/index.js";
import { noSettings } from "../files/connector.js";
import type { Connector, Source } from "../types.js";
import { readRecords } from "../untyped/records.js";

const connection = z.strictObject({ static: z.array(z.record(z.string(), z.unknown())).describe("The rows") });

function openSource(endpoint: Endpoint): Source {
  const rows = (endpoint.connection as { static: JsonObject[] }).static;
  return { read: (options) => readRecords({ place: `the rows of ${endpoint.name}`, records: [rows] }, options) };
}

export const staticRows: Connector = {
  connection,
  source: noSettings,
  destination: noSettings,
  diff: noSettings,
  openSource,
  openDestination: (endpoint) => ({
    // With the rows in it, editing them makes the next run read them again.
    identity: `Static ${endpoint.name} ${hash("sha256", stringifyJson(endpoint.connection))}`,
    skipColumns: [],
    describe: async () => ({ generated: [] }),
    read: openSource(endpoint).read,
    check: async () => [`${endpoint.name} is Static, so what is delivered to it isn't stored.`],
    inspect: async () => ({ witness: {} }),
    async deliver({ batches, signal, confirm }) {
      for await (const _batch of batches) signal.throwIfAborted();
      await confirm();
      return {};
    },
  }),
  openDiffDestination: () => ({
    check: async () => {},
    write: async (document, { print }) => print(visible(stringifyJson(document))),
  }),
};
