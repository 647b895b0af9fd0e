import { Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { codeOf, messageOf } from "../../base/index.js";
import { openTemporary, temporaryFault } from "../spool.js";
import { BLOCK_BYTES, badFile, bytesOf, type Input, inputOn } from "./input.js";

export function namedAsGzip(path: string): boolean {
  return /\.gz(?:ip)?$/i.test(path);
}

/** The content decides, since a download may have been unpacked on its way and kept its name. */
async function isGzip(input: Input): Promise<boolean> {
  const start = (await bytesOf(input, 0, Math.min(2, input.size))).toString("hex");
  return start === "1f8b" || (input.size < 2 && namedAsGzip(input.path));
}

async function* gunzipped(input: Input): AsyncGenerator<Buffer, undefined> {
  const damaged = (reason: string) => badFile(`${input.place} is cut off or damaged (gzip: ${reason}). Get it again.`);
  if (input.size === 0) throw damaged("the file is empty");
  const gunzip = createGunzip({ chunkSize: BLOCK_BYTES });
  const packed = Readable.from(input.blocks(), { objectMode: false });
  packed.on("error", (error) => gunzip.destroy(error));
  try {
    // The first block has to show the byte-order mark and the first line, however the file was packed.
    let head: Buffer | undefined = Buffer.alloc(0);
    for await (const block of packed.pipe(gunzip)) {
      if (head) head = Buffer.concat([head, block]);
      if (head && head.length < 1024) continue;
      yield head ?? block;
      head = undefined;
    }
    if (head?.length) yield head;
  } catch (error) {
    throw codeOf(error)?.startsWith("Z_") ? damaged(messageOf(error)) : error;
  } finally {
    packed.destroy();
  }
  // zlib takes a zero byte between two members for the end, and would leave out the rows after it.
  for await (const rest of input.blocks(gunzip.bytesWritten)) {
    if (rest.some(Boolean)) throw damaged("there is more after the end of the data");
  }
}

/** For reading text from its start: a packed file is unpacked as it is read, and its `size` is only an estimate. */
export async function unpacking(input: Input): Promise<Input> {
  if (!(await isGzip(input))) return input;
  // The last four bytes hold the size of the last member, modulo 4 GB.
  const stated = input.size < 4 ? 0 : (await bytesOf(input, input.size - 4, input.size)).readUInt32LE();
  return { ...input, size: Math.max(input.size, stated), blocks: () => gunzipped(input) };
}

/** For a format that is read out of order: a packed file is unpacked into a temporary one, which replaces it. */
export async function unpacked(input: Input, signal: AbortSignal): Promise<Input> {
  if (!(await isGzip(input))) return input;
  const handle = await openTemporary();
  try {
    for await (const block of gunzipped(input)) await handle.appendFile(block).catch(temporaryFault);
    return await inputOn(handle, input, signal);
  } catch (error) {
    await handle.close();
    throw error;
  } finally {
    await input.close();
  }
}
