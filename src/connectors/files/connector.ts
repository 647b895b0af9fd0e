import * as z from "zod";
import { RowtrailError } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import type { Connector, ReadOptions, TableRead } from "../types.js";
import { type FileFormat, fileDestination } from "./destination.js";
import { type DiffFormat, fileDiffDestination } from "./diffs.js";
import { namedAsGzip, unpacking } from "./gzip.js";
import type { Input } from "./input.js";
import { fileIdentity, lastingPath, locate } from "./location.js";
import { eachPart, type Parts } from "./parts.js";
import { wouldMatch } from "./pattern.js";
import { type FileSettings, fileSource } from "./source.js";
import { fileSourceSettings } from "./tracking.js";

export const noSettings = z.strictObject({});

/** A format of text file, for each role that it can have in a pipeline. */
interface Formats<Settings> {
  source(inputs: Parts<Input>, settings: Settings, options: ReadOptions): Promise<Parts<TableRead>>;
  destination(settings: Settings): FileFormat;
  diff(settings: Settings): DiffFormat;
}

export function fileConnector<Settings extends FileSettings>(
  connection: z.ZodType<Settings>,
  formats: Formats<Settings>,
): Connector {
  function parse(endpoint: Endpoint) {
    const settings = connection.parse(endpoint.connection);
    return { settings, file: locate(endpoint, settings.path) };
  }
  function parseWritten(endpoint: Endpoint) {
    const { settings, file } = parse(endpoint);
    const refuse = (fault: string) =>
      new RowtrailError("BAD_CONFIG", `${file.place} is a destination, so it ${fault}.`);
    if (settings.pick) throw refuse("can't have pick. Remove it");
    // A file of that name would stand in for the pattern's files, wherever they are a source.
    if (settings.path.includes("*")) throw refuse("can't be a pattern. Name one file");
    if (namedAsGzip(file.path)) throw refuse("can't be compressed. Write a plain file, and pack a copy afterwards");
    return { settings, file };
  }
  return {
    connection,
    source: fileSourceSettings,
    destination: noSettings,
    diff: noSettings,
    openSource(endpoint) {
      const { settings } = parse(endpoint);
      return fileSource(endpoint, settings, async (inputs, options) =>
        formats.source(await eachPart(inputs, unpacking), settings, options),
      );
    },
    openDestination(endpoint) {
      const { settings, file } = parseWritten(endpoint);
      return {
        ...fileDestination(file, formats.destination(settings)),
        identity: `${endpoint.type} ${lastingPath(endpoint, file)}`,
        // A project in another place may be an old copy, so what its file has can't be assumed.
        readBasis: JSON.stringify({ ...settings, path: file.path }),
      };
    },
    openDiffDestination(endpoint) {
      const { settings, file } = parseWritten(endpoint);
      return fileDiffDestination(file, formats.diff(settings));
    },
    feeds: (destination, source) => wouldMatch(parse(source).file.path, parse(destination).file.path),
    sharesRows: async (first, second) =>
      (await fileIdentity(parse(first).file)) === (await fileIdentity(parse(second).file)),
  };
}
