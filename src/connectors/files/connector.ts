import * as z from "zod";
import type { Endpoint } from "../../config/types.js";
import type { Connector, ReadOptions, TableRead } from "../types.js";
import { type FileFormat, fileDestination } from "./destination.js";
import { type DiffFormat, fileDiffDestination } from "./diffs.js";
import { type Input, withInput } from "./input.js";
import { fileIdentity, lastingPath, locate } from "./location.js";

export const noSettings = z.strictObject({});

/** A format of text file, for each part that it can play in a pipeline. */
interface Formats<Settings> {
  source(input: Input, settings: Settings, options: ReadOptions): Promise<TableRead>;
  destination(settings: Settings): FileFormat;
  diff(settings: Settings): DiffFormat;
}

export function fileConnector<Settings extends { path: string }>(
  connection: z.ZodType<Settings>,
  formats: Formats<Settings>,
): Connector {
  function parse(endpoint: Endpoint) {
    const settings = connection.parse(endpoint.connection);
    return { settings, file: locate(endpoint, settings.path) };
  }
  return {
    connection,
    source: noSettings,
    destination: noSettings,
    diff: noSettings,
    openSource(endpoint) {
      const { settings, file } = parse(endpoint);
      return {
        read: (options) => withInput(file, options.signal, (input) => formats.source(input, settings, options)),
      };
    },
    openDestination(endpoint) {
      const { settings, file } = parse(endpoint);
      return {
        ...fileDestination(file, formats.destination(settings)),
        identity: `${endpoint.type} ${lastingPath(endpoint, file)}`,
        // A project in another place may be an old copy, so what its file has can't be assumed.
        readBasis: JSON.stringify({ ...settings, path: file.path }),
      };
    },
    openDiffDestination(endpoint) {
      const { settings, file } = parse(endpoint);
      return fileDiffDestination(file, formats.diff(settings));
    },
    feeds: (destination, source) => parse(destination).file.path === parse(source).file.path,
    sharesRows: async (first, second) =>
      (await fileIdentity(parse(first).file)) === (await fileIdentity(parse(second).file)),
  };
}
