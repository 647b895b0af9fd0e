import { hash } from "node:crypto";
import * as z from "zod";
import { visible } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import { type JsonObject, stringifyJson } from "../../rows/index.js";
import { noSettings } from "../files/connector.js";
import type { Connector, Source } from "../types.js";
import { readRecords } from "../untyped/records.js";

/** Rows that are written in the configuration, under `setting`. */
function listedRows(type: string, setting: string): Connector {
  function openSource(endpoint: Endpoint): Source {
    const rows = (endpoint.connection as Record<string, JsonObject[]>)[setting] ?? [];
    return { read: (options) => readRecords({ place: `the rows of ${endpoint.name}`, records: [rows] }, options) };
  }
  return {
    connection: z.strictObject({ [setting]: z.array(z.record(z.string(), z.unknown())).describe("The rows") }),
    source: noSettings,
    destination: noSettings,
    diff: noSettings,
    storesNothing: true,
    openSource,
    openDestination: (endpoint) => ({
      // With the rows in it, editing them makes the next run read them again.
      identity: `${type} ${endpoint.name} ${hash("sha256", stringifyJson(endpoint.connection))}`,
      skipColumns: [],
      describe: async () => ({ generated: [] }),
      read: openSource(endpoint).read,
      check: async () => [`${endpoint.name} is ${type}, so what is delivered to it isn't stored.`],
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
}

export const staticRows = listedRows("Static", "static");

/** As in V1, it generates nothing. */
export const faker = listedRows("Faker", "faker");
