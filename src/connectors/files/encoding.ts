import { isAscii, isUtf8 } from "node:buffer";
import * as z from "zod";
import { quote, RowtrailError } from "../../rows/errors.js";
import { badFile, type Input } from "./input.js";

export const encodingSetting = z
  .string()
  .min(1)
  .optional()
  .describe("Such as utf-8 or windows-1252. Default: detected");

const MARKS = [
  { encoding: "utf-8", hex: "efbbbf" },
  { encoding: "utf-32le", hex: "fffe0000" },
  { encoding: "utf-32be", hex: "0000feff" },
  { encoding: "utf-16le", hex: "fffe" },
  { encoding: "utf-16be", hex: "feff" },
];
const NOT_TEXT = [
  { hex: "504b0304", advice: "a zip archive or an Excel workbook. Unpack it, or use the type Excel" },
  { hex: "d0cf11e0", advice: "an old Excel workbook. Save it as .xlsx and use the type Excel" },
  { hex: "1f8b08", advice: "compressed with gzip. Unpack it first" },
];
/** Half of a pair, which no encoding can write. */
export const LONE_SURROGATE = /\p{Cs}/u;
const FIRST_NON_ASCII = /[\x80-\xff]{1,64}/;
/** The commonest letters and punctuation of UTF-8, which make no sense as Windows-1252. */
const LOOKS_LIKE_UTF8 = /[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]/;

export async function loadIconv(encoding: string): Promise<typeof import("iconv-lite")> {
  const { default: iconv } = await import("iconv-lite");
  if (iconv.encodingExists(encoding)) return iconv;
  throw new RowtrailError("BAD_CONFIG", `There is no encoding ${quote(encoding)}. Try utf-8, utf-16 or windows-1252.`);
}

export function isUtf8Name(encoding: string): boolean {
  return /^utf[-_]?8(?:[-_]sig)?$/i.test(encoding);
}

export function markOf(head: Buffer): { encoding: string; hex: string } | undefined {
  const start = head.toString("hex", 0, 4);
  return MARKS.find(({ hex }) => start.startsWith(hex));
}

function unmarkedUtf16(head: Buffer): string | undefined {
  const start = head.subarray(0, 256);
  const zeros = (parity: number) => start.filter((byte, index) => byte === 0 && index % 2 === parity).length;
  if (start.length < 4 || head.length % 2 === 1) return undefined;
  // A first line without a zero byte isn't UTF-16, however many the cells after it hold.
  const feed = head.indexOf("\n");
  const lineIsWide = feed < 0 || head.subarray(0, feed).includes(0) || feed === 0;
  if (lineIsWide && zeros(1) > start.length * 0.25 && zeros(0) < zeros(1) / 4) return "utf-16le";
  if (lineIsWide && zeros(0) > start.length * 0.25 && zeros(1) < zeros(0) / 4) return "utf-16be";
  return undefined;
}

/** Ends each block between characters of UTF-8. */
async function* wholeCharacters(blocks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let held: Buffer = Buffer.alloc(0);
  for await (const block of blocks) {
    const bytes = held.length > 0 ? Buffer.concat([held, block]) : block;
    const lead = bytes.subarray(-3).findLastIndex((byte) => byte >= 0xc0);
    const end = lead < 0 ? bytes.length : Math.max(0, bytes.length - 3) + lead;
    held = bytes.subarray(end);
    yield bytes.subarray(0, end);
  }
  if (held.length > 0) yield held;
}

function notEncodedAs(input: Input, encoding: string, text: string, at: number): RowtrailError {
  const near = quote(text.slice(Math.max(0, at - 30), at + 10));
  return badFile(
    `${input.place} isn't ${encoding} throughout: see the text near ${near}. Save it in one encoding, or set connection.encoding to the one it has.`,
  );
}

/** ASCII reads the same either way, so the choice can wait for the first other character, however late it comes. */
async function* utf8OrWindows(input: Input, blocks: AsyncIterable<Buffer>, utf8?: boolean): AsyncGenerator<Buffer> {
  for await (const block of wholeCharacters(blocks)) {
    if (isAscii(block)) {
      yield block;
      continue;
    }
    utf8 ??= isUtf8(block) || isUtf8(Buffer.from(FIRST_NON_ASCII.exec(block.toString("latin1"))?.[0] ?? "", "latin1"));
    if (utf8) {
      if (!isUtf8(block)) throw notEncodedAs(input, "UTF-8", block.toString(), block.toString().indexOf("\ufffd"));
      yield block;
      continue;
    }
    const text = (await loadIconv("windows-1252")).decode(block, "windows-1252");
    const stray = Math.max(block.toString("latin1").search(LOOKS_LIKE_UTF8), text.indexOf("\ufffd"));
    if (stray >= 0) throw notEncodedAs(input, "UTF-8 or Windows-1252", text, stray);
    yield Buffer.from(text);
  }
}

async function* transcoded(input: Input, blocks: AsyncIterable<Buffer>, encoding: string): AsyncGenerator<Buffer> {
  const decoder = (await loadIconv(encoding)).getDecoder(encoding);
  const unicode = /^(?:utf|ucs)/i.test(encoding);
  if (unicode && /16|32/.test(encoding) && input.size % 2 === 1) {
    throw badFile(`${input.place} ends in the middle of a ${encoding} character. It may be cut off: save it again.`);
  }
  for await (const block of blocks) {
    const text = decoder.write(block);
    const stray = text.search(unicode ? LONE_SURROGATE : /\ufffd/);
    if (stray >= 0) throw notEncodedAs(input, encoding, text, stray);
    yield Buffer.from(text);
  }
  if (decoder.end()) throw badFile(`${input.place} ends in the middle of a character. Save it again.`);
}

/** A text file's content as UTF-8 without a byte-order mark. A mark outranks the setting. */
export async function* utf8Blocks(input: Input, setting: string | undefined): AsyncGenerator<Buffer, undefined> {
  const rest = input.blocks();
  const { value: head } = await rest.next();
  if (!head) return;
  const foreign = NOT_TEXT.find(({ hex }) => head.toString("hex", 0, 4).startsWith(hex));
  if (foreign) throw badFile(`${input.place} is ${foreign.advice}.`);
  const mark = markOf(head);
  const encoding = mark?.encoding ?? setting ?? unmarkedUtf16(head);
  async function* blocks(): AsyncGenerator<Buffer> {
    if (head) yield head.subarray((mark?.hex.length ?? 0) / 2);
    yield* rest;
  }
  if (encoding === undefined) yield* utf8OrWindows(input, blocks());
  else if (isUtf8Name(encoding)) yield* utf8OrWindows(input, blocks(), true);
  else yield* transcoded(input, blocks(), encoding);
}
