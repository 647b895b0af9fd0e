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

/** A workbook's parts. Those that are put or removed are so only here, until the archive is saved. */
export interface Archive {
  place: string;
  names(): string[];
  has(part: string): boolean;
  put(part: string, texts: () => AsyncIterable<string> | Iterable<string>): void;
  remove(part: string): void;
  bytes(part: string): AsyncGenerator<Buffer>;
  texts(part: string, maxBytes?: number): AsyncGenerator<string>;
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

function damaged(place: string, error: unknown): unknown {
  if (error instanceof RowtrailError || (error instanceof Error && error.name === "AbortError")) return error;
  return badFile(`${place} is damaged or cut off: ${quote(messageOf(error))}. Save it again.`);
}

interface Part {
  name: string;
  size?: number;
  bytes(): AsyncIterable<Buffer>;
}

/** `parts` are by their names in lower case. */
export function archiveOf(place: string, parts = new Map<string, Part>()): Archive {
  async function* bytes(part: string): AsyncGenerator<Buffer> {
    try {
      const found = parts.get(part.toLowerCase());
      if (!found) throw new Error(`${part} is missing`);
      yield* found.bytes();
    } catch (error) {
      throw damaged(place, error);
    }
  }

  async function* texts(part: string, maxBytes = Infinity): AsyncGenerator<string> {
    if ((parts.get(part.toLowerCase())?.size ?? 0) > maxBytes) {
      throw badFile(`${place}: ${part} unpacks to more than ${maxBytes / 1024 / 1024} MB. Save the sheet as CSV.`);
    }
    let decoder: InstanceType<typeof TextDecoder> | undefined;
    try {
      for await (const block of bytes(part)) {
        const isFirst = !decoder;
        decoder ??= new TextDecoder(markOf(block)?.encoding, { fatal: true });
        const text = decoder.decode(block, { stream: true });
        // What is put back is UTF-8.
        yield isFirst ? text.replace(/^(<\?xml[^>]*encoding=["'])UTF-16/i, "$1UTF-8") : text;
      }
    } catch (error) {
      throw damaged(place, error);
    }
  }

  async function* stream(part: string, handlers: XmlHandlers, maxBytes?: number): AsyncGenerator<void> {
    let sinceTag = 0;
    const parser = parserFor(handlers, () => {
      sinceTag = 0;
    });
    try {
      for await (const text of texts(part, maxBytes)) {
        sinceTag += text.length;
        if (sinceTag > MAX_ROW_BYTES) throw badFile(`${place} has a cell that passes ${ROW_LIMIT}. Shorten it.`);
        parser.write(text);
        yield;
      }
      parser.close();
    } catch (error) {
      throw damaged(place, error);
    }
  }

  return {
    place,
    names: () => [...parts.values()].map(({ name }) => name),
    has: (part) => parts.has(part.toLowerCase()),
    put(part, content) {
      async function* encoded() {
        for await (const text of content()) yield Buffer.from(text);
      }
      parts.set(part.toLowerCase(), { name: parts.get(part.toLowerCase())?.name ?? part, bytes: encoded });
    },
    remove: (part) => void parts.delete(part.toLowerCase()),
    bytes,
    texts,
    stream,
    async parse(part, handlers) {
      for await (const _ of stream(part, handlers, MAX_KEPT_BYTES));
    },
  };
}

async function* unpack(zip: yauzl.ZipFile, entry: yauzl.Entry): AsyncGenerator<Buffer> {
  let checksum = 0;
  for await (const block of await zip.openReadStreamPromise(entry)) {
    checksum = crc32(block, checksum);
    yield block;
  }
  // The zip reader checks only sizes, and a flipped bit may leave the XML whole.
  if (checksum !== entry.crc32) throw new Error(`${entry.fileName} fails its checksum`);
}

export async function openArchive(input: Input): Promise<Archive> {
  await refuseOtherKinds(input);
  const parts = new Map<string, Part>();
  try {
    const zip = await yauzl.fromRandomAccessReaderPromise(new InputReader(input), input.size, { autoClose: false });
    if (zip.entryCount > MAX_PARTS) throw new Error("too many parts");
    for await (const entry of zip.eachEntry()) {
      const { fileName: name, uncompressedSize: size } = entry;
      if (!name.endsWith("/")) parts.set(name.toLowerCase(), { name, size, bytes: () => unpack(zip, entry) });
    }
  } catch (error) {
    throw damaged(input.place, error);
  }
  return archiveOf(input.place, parts);
}
