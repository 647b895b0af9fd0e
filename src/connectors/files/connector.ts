import * as z from "zod";
import { RowtrailError } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import type { Connector, DiffDestination, ReadOptions, TableRead } from "../types.js";
import { type FileFormat, fileDestination } from "./destination.js";
import { type DiffFormat, fileDiffDestination } from "./diffs.js";
import { namedAsGzip, unpacking } from "./gzip.js";
import type { Input } from "./input.js";
import { type FileLocation, fileIdentity, lastingPath, locate } from "./location.js";
import { eachPart, type Parts } from "./parts.js";
import { wouldMatch } from "./pattern.js";
import { type FileSettings, fileSource } from "./source.js";
import { fileSourceSettings } from "./tracking.js";

export const noSettings = z.strictObject({});

/** A format of file, for each role that it can have in a pipeline. */
interface Formats<Settings> {
  source(inputs: Parts<Input>, settings: Settings, options: ReadOptions): Promise<Parts<TableRead>>;
  destination(settings: Settings): FileFormat;
  diff(settings: Settings, file: FileLocation): DiffDestination;
  /** For a file of several tables: which one the settings mean. */
  table?(settings: Settings): string | undefined;
}

/** A connector, less its schemas. */
export function fileRoles<Settings extends FileSettings>(
  settingsOf: (endpoint: Endpoint) => Settings,
  formats: Formats<Settings>,
) {
  const fileOf = (endpoint: Endpoint) => locate(endpoint, settingsOf(endpoint).path);
  function parseWritten(endpoint: Endpoint) {
    const [settings, file] = [settingsOf(endpoint), fileOf(endpoint)];
    const refuse = (fault: string) =>
      new RowtrailError("BAD_CONFIG", `${file.place} is a destination, so it ${fault}.`);
    if (settings.pick) throw refuse("can't have pick. Remove it");
    // A file of that name would stand in for the pattern's files, wherever they are a source.
    if (settings.path.includes("*")) throw refuse("can't be a pattern. Name one file");
    if (namedAsGzip(file.path)) throw refuse("can't be compressed. Write a plain file, and pack a copy afterwards");
    return { settings, file };
  }
  return {
    openSource(endpoint) {
      const settings = settingsOf(endpoint);
      return fileSource(endpoint, settings, (inputs, options) => formats.source(inputs, settings, options));
    },
    openDestination(endpoint) {
      const { settings, file } = parseWritten(endpoint);
      const table = formats.table?.(settings);
      return {
        ...fileDestination(file, formats.destination(settings)),
        identity: `${endpoint.type} ${lastingPath(endpoint, file)}${table === undefined ? "" : ` ${table}`}`,
        // A project in another place may be an old copy, so what its file has can't be assumed.
        readBasis: JSON.stringify({ ...settings, path: file.path }),
      };
    },
    openDiffDestination(endpoint) {
      const { settings, file } = parseWritten(endpoint);
      return formats.diff(settings, file);
    },
    feeds: (destination, source) => wouldMatch(fileOf(source).path, fileOf(destination).path),
    sharesRows: async (first, second) => (await fileIdentity(fileOf(first))) === (await fileIdentity(fileOf(second))),
  } satisfies Partial<Connector>;
}

/** For a text file whose settings are all in `connection`. */
export function fileConnector<Settings extends FileSettings>(
  connection: z.ZodType<Settings>,
  { source, destination, diff }: Omit<Formats<Settings>, "diff"> & { diff(settings: Settings): DiffFormat },
): Connector {
  return {
    connection,
    source: fileSourceSettings,
    destination: noSettings,
    diff: noSettings,
    ...fileRoles((endpoint) => connection.parse(endpoint.connection), {
      source: async (inputs, settings, options) => source(await eachPart(inputs, unpacking), settings, options),
      destination,
      diff: (settings, file) => fileDiffDestination(file, diff(settings)),
    }),
  };
}
