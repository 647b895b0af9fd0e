import { isUtf8 } from "node:buffer";
import * as z from "zod";
import { quote, RowtrailError } from "../../base/index.js";
import { badFile, type Input } from "./input.js";
import { otherKind } from "./kinds.js";

export const encodingSetting = z
  .string()
  .min(1)
  .optional()
  .describe("Such as windows-1252. A byte-order mark outranks it. Default: utf-8");

const MARKS = [
  { encoding: "utf-8", hex: "efbbbf" },
  { encoding: "utf-32le", hex: "fffe0000" },
  { encoding: "utf-32be", hex: "0000feff" },
  { encoding: "utf-16le", hex: "fffe" },
  { encoding: "utf-16be", hex: "feff" },
];
/** Half of a pair, which no encoding can write. */
export const LONE_SURROGATE = /\p{Cs}/u;

// Not TextDecoder: it can't write, and it lacks code pages that exports come in, such as cp850.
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

/** UTF-8, or else the text that comes before a fault. */
type Decoded = Buffer | string;

function checked(bytes: Buffer): Decoded {
  if (isUtf8(bytes)) return bytes;
  const mended = Buffer.from(bytes.toString());
  const fault = bytes.findIndex((byte, at) => byte !== mended[at]);
  return bytes.toString("utf8", 0, fault < 0 ? bytes.length : fault);
}

/** UTF-8 is only checked. Each block ends between two characters. */
async function* fromUtf8(blocks: AsyncIterable<Buffer>): AsyncGenerator<Decoded> {
  let held: Buffer = Buffer.alloc(0);
  for await (const block of blocks) {
    const bytes = held.length > 0 ? Buffer.concat([held, block]) : block;
    const lead = bytes.subarray(-3).findLastIndex((byte) => byte >= 0xc0);
    const end = lead < 0 ? bytes.length : Math.max(0, bytes.length - 3) + lead;
    held = bytes.subarray(end);
    yield checked(bytes.subarray(0, end));
  }
  if (held.length > 0) yield checked(held);
}

async function* fromOther(blocks: AsyncIterable<Buffer>, encoding: string): AsyncGenerator<Decoded> {
  const decoder = (await loadIconv(encoding)).getDecoder(encoding, { stripBOM: false });
  const width = /^u(?:tf.?16|cs.?2)/i.test(encoding) ? 2 : /^u(?:tf.?32|cs.?4)/i.test(encoding) ? 4 : 1;
  let size = 0;
  for await (const block of blocks) {
    size += block.length;
    const text = decoder.write(block);
    // The library writes U+FFFD for bytes that mean nothing. In UTF-16 it leaves them, and U+FFFD is a character.
    const fault = text.search(width > 1 ? LONE_SURROGATE : /\ufffd/);
    yield fault < 0 ? Buffer.from(text) : text.slice(0, fault);
  }
  const rest = decoder.end() ?? "";
  yield size % width > 0 || /[\p{Cs}\ufffd]/u.test(rest) ? "" : Buffer.from(rest);
}

function adviceFor(marked: boolean, setting: string | undefined): string {
  if (marked) return "Its byte-order mark says that it is, so it may be damaged or cut off: save it again.";
  if (setting) return "Set connection.encoding to the file's encoding, or save the file again as UTF-8.";
  return "Add its encoding under connection: `encoding: windows-1252` for most Western spreadsheets, windows-1250 for Central European, windows-1251 for Cyrillic, shift_jis for Japanese. Or save it as UTF-8.";
}

function refuseOtherKinds(place: string, head: Buffer, stated: boolean): void {
  const kind = otherKind(head);
  if (kind) throw badFile(`${place} is ${kind}.`);
  // Zero bytes are valid UTF-8, so UTF-16 would pass for it.
  const zero = stated ? -1 : head.toString("latin1", 0, 256).search(/(?<!\n.*)\0[^\0]\0/s);
  if (zero < 0) return;
  throw badFile(
    `${place} has zero bytes in its first line, as UTF-16 does. Add \`encoding: utf-16${zero % 2 ? "le" : "be"}\` under connection, or save it as UTF-8.`,
  );
}

async function openText(input: Input, setting: string | undefined) {
  const rest = input.blocks();
  const { value: head = Buffer.alloc(0) } = await rest.next();
  const mark = markOf(head);
  const encoding = mark?.encoding ?? setting ?? "utf-8";
  refuseOtherKinds(input.place, head, Boolean(mark ?? setting));
  async function* blocks(): AsyncGenerator<Buffer> {
    if (head.length > 0) yield head.subarray((mark?.hex.length ?? 0) / 2);
    yield* rest;
  }
  return { mark, encoding, decoded: isUtf8Name(encoding) ? fromUtf8(blocks()) : fromOther(blocks(), encoding) };
}

/** Reads the file again, so that a good one doesn't pay for counting its lines. */
async function lineOfFault(input: Input, setting: string | undefined): Promise<number> {
  let [line, last] = [1, ""];
  for await (const piece of (await openText(input, setting)).decoded) {
    const text = piece.toString();
    line += (text.match(/\r\n?|\n/g)?.length ?? 0) - Number(last === "\r" && text[0] === "\n");
    last = text.at(-1) ?? last;
    if (typeof piece === "string") break;
  }
  return line;
}

/** A text file's content as UTF-8 without a byte-order mark. The mark decides, else the setting, else it is UTF-8. */
export async function* utf8Blocks(input: Input, setting: string | undefined): AsyncGenerator<Buffer, undefined> {
  const { mark, encoding, decoded } = await openText(input, setting);
  for await (const piece of decoded) {
    if (typeof piece === "string") {
      const place = `${input.place}, line ${await lineOfFault(input, setting)}`;
      throw badFile(`${place}: the text isn't valid ${encoding}. ${adviceFor(mark !== undefined, setting)}`);
    }
    if (piece.length > 0) yield piece;
  }
}
