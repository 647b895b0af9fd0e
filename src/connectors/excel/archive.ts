import { Readable } from "node:stream";
import { crc32 } from "node:zlib";
import { SaxesParser } from "saxes";
import yauzl from "yauzl";
import { messageOf, quote, RowtrailError } from "../../base/index.js";
import { MAX_ROW_BYTES } from "../../rows/index.js";
import { markOf } from "../files/encoding.js";
import { badFile, type Input } from "../files/input.js";
import { ROW_LIMIT } from "../files/split.js";

/** Elements are named without their prefix. */
export interface XmlHandlers {
  open?(name: string, attributes: Record<string, string>): void;
  text?(text: string): void;
  close?(name: string): void;
}

export interface Archive {
  has(part: string): boolean;
  /** Parses a part, pausing after each piece so that the caller can take what its handlers gathered. */
  stream(part: string, handlers: XmlHandlers, maxBytes?: number): AsyncGenerator<void>;
  /** For a part that is kept in memory, and so has a limit. */
  parse(part: string, handlers: XmlHandlers): Promise<void>;
}

const MAX_KEPT_BYTES = 512 * 1024 * 1024;
const MAX_PARTS = 65_535;

class InputReader extends yauzl.RandomAccessReader {
  readonly input: Input;

  constructor(input: Input) {
    super();
    this.input = input;
  }

  override _readStreamForRange(start: number, end: number): Readable {
    return Readable.from(this.input.blocks(start, end), { objectMode: false });
  }
}

async function refuseOtherKinds(input: Input): Promise<void> {
  const { value: head } = await input.blocks(0, Math.min(4, input.size)).next();
  const start = head?.toString("hex");
  if (start === "504b0304") return;
  if (start === undefined) throw badFile(`${input.place} is empty. Save it again.`);
  throw badFile(
    start === "d0cf11e0"
      ? `${input.place} is an old .xls workbook, or has a password. Save it as .xlsx, without one.`
      : `${input.place} isn't an .xlsx workbook. Save it as one, or use the type Csv if it is text.`,
  );
}

function parserFor({ open, text, close }: XmlHandlers, onTag: () => void): SaxesParser {
  const local = (name: string) => name.slice(name.indexOf(":") + 1);
  const parser = new SaxesParser({ position: false });
  parser.on("opentag", (tag) => {
    onTag();
    open?.(local(tag.name), tag.attributes as Record<string, string>);
  });
  if (close) parser.on("closetag", (tag) => close(local(tag.name)));
  if (text) parser.on("text", text);
  if (text) parser.on("cdata", text);
  return parser;
}

export async function openArchive(input: Input): Promise<Archive> {
  await refuseOtherKinds(input);
  const damaged = (error: unknown) =>
    error instanceof RowtrailError || (error instanceof Error && error.name === "AbortError")
      ? error
      : badFile(`${input.place} is damaged or cut off: ${quote(messageOf(error))}. Save it again.`);
  const entries = new Map<string, yauzl.Entry>();
  let zip: yauzl.ZipFile;
  try {
    zip = await yauzl.fromRandomAccessReaderPromise(new InputReader(input), input.size, { autoClose: false });
    if (zip.entryCount > MAX_PARTS) throw new Error("too many parts");
    for await (const entry of zip.eachEntry()) entries.set(entry.fileName.toLowerCase(), entry);
  } catch (error) {
    throw damaged(error);
  }

  async function* stream(part: string, handlers: XmlHandlers, maxBytes = Infinity): AsyncGenerator<void> {
    const entry = entries.get(part.toLowerCase());
    if (!entry) throw damaged(new Error(`${part} is missing`));
    if (entry.uncompressedSize > maxBytes) {
      throw badFile(
        `${input.place}: ${part} unpacks to more than ${maxBytes / 1024 / 1024} MB. Save the sheet as CSV.`,
      );
    }
    let sinceTag = 0;
    const parser = parserFor(handlers, () => {
      sinceTag = 0;
    });
    let decoder: InstanceType<typeof TextDecoder> | undefined;
    let checksum = 0;
    try {
      for await (const block of await zip.openReadStreamPromise(entry)) {
        decoder ??= new TextDecoder(markOf(block)?.encoding, { fatal: true });
        checksum = crc32(block, checksum);
        sinceTag += block.length;
        if (sinceTag > MAX_ROW_BYTES) throw badFile(`${input.place} has a cell that passes ${ROW_LIMIT}. Shorten it.`);
        parser.write(decoder.decode(block, { stream: true }));
        yield;
      }
      parser.close();
      // The zip reader checks only sizes, and a flipped bit may leave the XML whole.
      if (checksum !== entry.crc32) throw new Error(`${part} fails its checksum`);
    } catch (error) {
      throw damaged(error);
    }
  }

  return {
    has: (part) => entries.has(part.toLowerCase()),
    stream,
    async parse(part, handlers) {
      for await (const _ of stream(part, handlers, MAX_KEPT_BYTES));
    },
  };
}
