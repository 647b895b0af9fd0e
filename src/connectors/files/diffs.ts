import { stringifyJson } from "../../rows/index.js";
import type { DiffDestination, DiffDocument } from "../types.js";
import { isBlank } from "./destination.js";
import { utf8Blocks } from "./encoding.js";
import { badFile, type Input, usingExisting } from "./input.js";
import type { FileLocation } from "./location.js";
import type { Output } from "./output.js";
import { checkWritable, replaceFile } from "./replace.js";

/** With `diff.split: false` a document is as large as its run, so the limit for a row doesn't apply. */
export const DOCUMENT_LIMIT = { maxBytes: 500 * 1024 * 1024 };

/** The columns of a table of documents, in V1's order. */
export const DOCUMENT_FIELDS = ["uuid", "name", "date", "version", "updates", "inserts", "deletes", "stats"] as const;

export function fieldText(document: DiffDocument, field: keyof DiffDocument): string {
  const value = document[field];
  return typeof value === "string" ? value : stringifyJson(value);
}

/** For a format that needs a library. */
export function diffsOnFirstUse(load: () => Promise<DiffDestination>): DiffDestination {
  return {
    check: async (signal) => (await load()).check(signal),
    write: async (document, options) => (await load()).write(document, options),
  };
}

export interface DiffLayout {
  /** What a new file starts with. */
  heading: string;
  lineEnd: string;
  record(document: DiffDocument): string;
}

export interface DiffFormat {
  encoding: string | undefined;
  /** Throws if the file holds something other than diff documents. Without a file, the layout for a new one. */
  layout(input: Input | undefined): Promise<DiffLayout>;
  /** Goes through every record, and throws if the last is cut off. */
  contains(input: Input, uuid: string): Promise<boolean>;
}

async function copyAll(input: Input, output: Output, encoding: string | undefined, uuid: string) {
  let mentioned = false;
  let tail: Buffer = Buffer.alloc(0);
  for await (const block of utf8Blocks(input, encoding)) {
    const seam = Buffer.concat([tail, block.subarray(0, uuid.length)]);
    mentioned ||= seam.includes(uuid) || block.includes(uuid);
    tail = block.length < uuid.length ? seam : block.subarray(-uuid.length);
    await output.copy(block);
  }
  return { mentioned, ended: /[\r\n]$/.test(tail.toString("latin1")) };
}

/** A file with a record for each document. It is replaced, not appended to, so that a crash can't leave half of one. */
export function fileDiffDestination(file: FileLocation, format: DiffFormat): DiffDestination {
  const unlessBlank = async (input?: Input) => (input && !(await isBlank(input, format.encoding)) ? input : undefined);
  return {
    async check(signal) {
      await checkWritable(file);
      await usingExisting(file, signal, async (input) => format.layout(await unlessBlank(input)));
    },
    write: (document, { signal }) =>
      replaceFile(file, {
        encoding: format.encoding,
        signal,
        async write(opened, output) {
          const existing = await unlessBlank(opened);
          const { heading, lineEnd, record } = await format.layout(existing);
          if (existing) {
            const { mentioned, ended } = await copyAll(existing, output, format.encoding, document.uuid);
            if ((mentioned || !ended) && (await format.contains(existing, document.uuid))) return false;
            if (!ended) output.write(lineEnd);
          } else output.write(heading);
          const text = record(document);
          if (!output.holds(text)) {
            throw badFile(
              `${file.place}: ${output.encoding} can't hold this diff document. Set connection.encoding to utf-8.`,
            );
          }
          output.write(text + lineEnd);
          return true;
        },
      }),
  };
}
