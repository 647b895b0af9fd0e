import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { codeOf, messageOf, RowtrailError } from "../base/index.js";
import type { ConfigFiles, FileText } from "./types.js";

const MAX_FILE_MEGABYTES = 2;
const MAX_FILE_BYTES = MAX_FILE_MEGABYTES * 1024 * 1024;

const UNREADABLE: Record<string, string> = {
  ENOENT: "there is no such file.",
  EISDIR: "this is a folder.",
  EACCES: "this user may not read it. Check the file's permissions.",
};

const CONFIG_ADVICE: Record<string, string> = {
  ENOENT: " Name another with -c FILE, or write one with `rowtrail init`.",
  EISDIR: " Name the configuration file inside it.",
  EFBIG: " Keep rows in a Csv or Json source instead.",
};

const MARKS: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

function decoded(bytes: Buffer): FileText {
  if (bytes.length > MAX_FILE_BYTES) return { code: "EFBIG", reason: `it is larger than ${MAX_FILE_MEGABYTES} MB.` };
  const encoding = MARKS[bytes.toString("hex", 0, 2)] ?? "utf-8";
  const decode = (fatal: boolean) => new TextDecoder(encoding, { fatal }).decode(bytes).replace(/\r\n?/g, "\n");
  const damaged = (text: string, damage: string) => ({
    code: "EILSEQ",
    place: placeIn("", text, text.indexOf(damage)),
    reason: `this isn't ${encoding.toUpperCase()} text. Save the file as UTF-8.`,
  });
  try {
    const text = decode(true);
    // UTF-16 without its mark passes for UTF-8, with a zero beside each letter.
    return text.includes("\0") ? damaged(text, "\0") : { text };
  } catch {
    return damaged(decode(false), "\ufffd");
  }
}

async function readFromDisk(path: string): Promise<FileText> {
  try {
    // A pipe has no size to ask for, so the limit is on the reading itself.
    return decoded(Buffer.concat(await createReadStream(path, { end: MAX_FILE_BYTES }).toArray()));
  } catch (error) {
    const code = codeOf(error) ?? "";
    return { code, reason: UNREADABLE[code] ?? `it can't be read (${messageOf(error)}).` };
  }
}

/** A file's text, without a byte-order mark and with every line end as \n. What `files` has isn't read again. */
export async function readText(path: string, files: ConfigFiles): Promise<FileText> {
  const found = files.get(resolve(path)) ?? (await readFromDisk(path));
  files.set(resolve(path), found);
  return found;
}

export async function readConfigText(path: string, files: ConfigFiles = new Map()): Promise<string> {
  const found = await readText(path, files);
  if ("text" in found) return found.text;
  const { code, place = "", reason } = found;
  throw new RowtrailError("BAD_CONFIG", `${path}${place}: ${reason}${CONFIG_ADVICE[code] ?? ""}`);
}

/** `file:line:column` of a position in the text. */
export function placeIn(path: string, text: string, offset: number): string {
  const lines = text.slice(0, offset).split("\n");
  return `${path}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
}
