import { createReadStream } from "node:fs";
import { codeOf, messageOf, RowtrailError } from "../base/index.js";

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

const MARKS: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** The file's text, without a byte-order mark and with every line end as \n. */
export async function readConfigText(path: string): Promise<string> {
  const bytes = await readBytes(path);
  if (bytes.length > MAX_FILE_BYTES) {
    refuse(path, `it is larger than ${MAX_FILE_MEGABYTES} MB. Keep rows in a Csv or Json source instead.`);
  }
  const encoding = MARKS[bytes.toString("hex", 0, 2)] ?? "utf-8";
  const decode = (fatal: boolean) => new TextDecoder(encoding, { fatal }).decode(bytes).replace(/\r\n?/g, "\n");
  const refuseAt = (text: string, damage: string) =>
    refuse(
      placeIn(path, text, text.indexOf(damage)),
      `this isn't ${encoding.toUpperCase()} text. Save the file as UTF-8.`,
    );
  let text: string;
  try {
    text = decode(true);
  } catch {
    return refuseAt(decode(false), "\ufffd");
  }
  // UTF-16 without its mark passes for UTF-8, with a zero beside each letter.
  return text.includes("\0") ? refuseAt(text, "\0") : text;
}

/** `file:line:column` of a position in the text. */
export function placeIn(path: string, text: string, offset: number): string {
  const lines = text.slice(0, offset).split("\n");
  return `${path}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
}
