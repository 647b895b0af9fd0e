import { quote } from "../../base/index.js";
import { isUtf8Name, loadIconv, markOf, utf8Blocks } from "../files/encoding.js";
import { badFile, type Input } from "../files/input.js";
import type { Output } from "../files/output.js";
import { reference } from "./elements.js";

/** What a file says of its own encoding, by its first bytes or its declaration. */
async function statedEncoding(input: Input): Promise<{ stated?: string; marked: boolean }> {
  const blocks = input.blocks();
  const { value: head = Buffer.alloc(0) } = await blocks.next();
  await blocks.return(undefined);
  const start = head.toString("latin1", 0, 200);
  const marked = markOf(head) !== undefined;
  if (start.startsWith("<\0")) return { stated: "utf-16le", marked };
  if (start.startsWith("\0<")) return { stated: "utf-16be", marked };
  const declared = /^<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]+)["']/.exec(start)?.[1];
  // A declaration that can be read as ASCII isn't UTF-16, though .NET's StringWriter says so.
  return { stated: /^(?:utf-?(?:16|32)|unicode$)/i.test(declared ?? "") ? undefined : declared, marked };
}

/** A byte-order mark decides, as in any file. Then the setting does, since a declaration may be wrong. */
export async function encodingOf(input: Input, setting: string | undefined): Promise<string | undefined> {
  const encoding = setting ?? (await statedEncoding(input)).stated;
  if (setting !== undefined || encoding === undefined || isUtf8Name(encoding)) return encoding;
  await loadIconv(encoding).catch(() => {
    throw badFile(
      `${input.place} declares the encoding ${quote(encoding)}, which is unknown. Set connection.encoding.`,
    );
  });
  return encoding;
}

/** Other programs go by the declaration, so they would misread what was written in another encoding. */
export async function writtenEncoding(input: Input, setting: string | undefined): Promise<string | undefined> {
  const { stated, marked } = await statedEncoding(input);
  if (setting === undefined || stated === undefined || marked) return encodingOf(input, setting);
  const plain = (name: string) => (isUtf8Name(name) ? "utf-8" : name);
  const iconv = await loadIconv(plain(setting));
  const sample = (name: string) => iconv.encode("aéő€Жあ", plain(name));
  if (iconv.encodingExists(stated) && sample(stated).equals(sample(setting))) return stated;
  throw badFile(`${input.place} says that it is ${stated}, and connection.encoding is ${setting}. Make them agree.`);
}

export async function* textsOf(input: Input, setting: string | undefined): AsyncGenerator<string> {
  for await (const block of utf8Blocks(input, await encodingOf(input, setting))) yield block.toString();
}

/** A new file, with nothing in its root. */
export function emptyDocument({ encoding }: Output, openTag: string, name: string): string {
  const declared = isUtf8Name(encoding) ? "UTF-8" : encoding.replace(/^utf-(16|32)le$/i, "UTF-$1");
  return `<?xml version="1.0" encoding="${declared}"?>\n${openTag}\n</${name}>\n`;
}

/** Spells what the file's encoding lacks as references. No name may have such a character. */
export function inEncodingOf({ holds }: Output, markup: string): string {
  return holds(markup) ? markup : markup.replace(/[^\0-\x7f]/gu, (each) => (holds(each) ? each : reference(each)));
}
