import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { codeOf, messageOf, RowtrailError } from "../rows/errors.js";

const MAX_FILE_MEGABYTES = 2;
const MAX_FILE_BYTES = MAX_FILE_MEGABYTES * 1024 * 1024;

const UNREADABLE: Record<string, string> = {
  ENOENT: "there is no such file. Name another with -c FILE, or write one with `rowtrail init`.",
  EISDIR: "this is a folder. Name the configuration file inside it.",
  EACCES: "this user may not read it. Check the file's permissions.",
};

function refuse(place: string, reason: string): never {
  throw new RowtrailError("BAD_CONFIG", `${place}: ${reason}`);
}

async function readBytes(path: string): Promise<Buffer> {
  try {
    // A pipe has no size to ask for, so the limit is on the reading itself.
    return Buffer.concat(await createReadStream(path, { end: MAX_FILE_BYTES }).toArray());
  } catch (error) {
    return refuse(path, UNREADABLE[codeOf(error) ?? ""] ?? `it can't be read (${messageOf(error)}).`);
  }
}

/** A configuration starts with an ASCII character, so UTF-16 shows even without its byte-order mark. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || first === 0) return "utf-16be";
  return "utf-8";
}

/** The file's text, without a byte-order mark and with every line end as \n. */
export async function readConfigText(path: string): Promise<string> {
  const bytes = await readBytes(path);
  if (bytes.length > MAX_FILE_BYTES) {
    refuse(path, `it is larger than ${MAX_FILE_MEGABYTES} MB. Keep rows in a Csv or Json source instead.`);
  }
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
  const damage = text.indexOf(encoding === "utf-8" && !isUtf8(bytes) ? "\ufffd" : "\0");
  if (damage < 0) return text;
  return refuse(placeIn(path, text, damage), "this isn't UTF-8 or UTF-16 text. Save the file as UTF-8.");
}

/** `file:line:column` of a position in the text. */
export function placeIn(path: string, text: string, offset: number): string {
  const lines = text.slice(0, offset).split("\n");
  return `${path}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
}
