import * as z from "zod";
import { RowtrailError } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import type { ReadFacts, ReadOptions, Source, TableRead } from "../types.js";
import { type Input, openInput } from "./input.js";
import { type FileLocation, locate } from "./location.js";
import { newestOf } from "./newest.js";
import { eachPart, joinReads, type Parts } from "./parts.js";
import { findMatches, isPattern, type Match, noMatch } from "./pattern.js";
import { trackFiles } from "./tracking.js";

export const pickSetting = z
  .enum(["all", "newest"])
  .optional()
  .describe("Which of the files that a source's path matches are read. Default: all, as one table");

export interface FileSettings {
  path: string;
  pick?: z.infer<typeof pickSetting>;
}

/** Gives a read of each file. Their columns have the same types, decided over all of them. */
export type PartsReader = (inputs: Parts<Input>, options: ReadOptions) => Promise<Parts<TableRead>>;

interface Selection {
  files: Parts<FileLocation>;
  position?: ReadFacts["position"];
  /** Throws unless the files are still the whole table. */
  confirm?(): Promise<void>;
}

const versionOf = ({ stats }: Match) => `${stats.ino} ${stats.size} ${stats.mtimeNs}`;

/** An export that is under way adds parts, or replaces them one by one. */
function refuseChanges(before: Match[], after: Match[]): void {
  const firstNew = (matches: Match[], others: Match[]) => {
    const versions = new Map(others.map((match) => [match.path, versionOf(match)]));
    return matches.find((match) => versions.get(match.path) !== versionOf(match));
  };
  const changed = firstNew(after, before) ?? firstNew(before, after);
  if (!changed) return;
  throw new RowtrailError(
    "FILE_CHANGED",
    `${changed.place} was added, changed or removed while the parts were being read. Run again once the export is complete.`,
    { transient: true },
  );
}

async function select(endpoint: Endpoint, { path, pick }: FileSettings): Promise<Selection> {
  const file = locate(endpoint, path);
  if (!(await isPattern(file))) return { files: [file] };
  const matches = await findMatches(endpoint.directory, path);
  const [first, ...others] = matches;
  if (!first) throw noMatch(endpoint.directory, path);
  if (pick === "newest") {
    const { file: newest, position } = newestOf([first, ...others], path);
    return { files: [newest], position };
  }
  return {
    files: [first, ...others],
    confirm: async () => refuseChanges(matches, await findMatches(endpoint.directory, path)),
  };
}

async function* nothing(): AsyncGenerator<never> {}

/** A table in one file, or in those that a pattern matches. */
export function fileSource(endpoint: Endpoint, settings: FileSettings, readParts: PartsReader): Source {
  return {
    async read(options) {
      const { files, position, confirm } = await select(endpoint, settings);
      const opened: { close(): Promise<void> }[] = [];
      const close = async () => void (await Promise.all(opened.map((each) => each.close())));
      try {
        const inputs = await eachPart(files, async (file) => {
          const input = await openInput(file, options.signal);
          opened.push(input);
          return input;
        });
        const tracking = await trackFiles(endpoint, inputs, options.since);
        if (tracking?.untouched && !options.since?.checking) {
          await confirm?.();
          const facts = () => ({ position });
          return { place: settings.path, columns: [], batches: nothing(), tracking, facts, close };
        }
        const parts = await readParts(inputs, options);
        opened.push(...parts);
        const read = joinReads(settings.path, parts);
        async function* batches() {
          yield* read.batches;
          await tracking?.cursor?.();
          await confirm?.();
        }
        return {
          ...read,
          batches: batches(),
          tracking,
          facts: () => ({ ...read.facts?.(), ...(position && { position }) }),
          close,
        };
      } catch (error) {
        await close();
        throw error;
      }
    },
  };
}
