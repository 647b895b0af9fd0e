import { createHash } from "node:crypto";
import type { FileHandle } from "node:fs/promises";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import * as z from "zod";
import { RowtrailError } from "../../base/index.js";

// A backup is a stored format. It is the line below, and then frames: a length as 4 big-endian bytes, that many bytes
// of gzip, and the SHA-256 of the checksum before it (at first, the line) and the gzip. Inside is a line of JSON,
// followed in a frame of rows by those rows in the text format of Postgres's COPY.

const SIGNATURE = "ROWTRAIL BACKUP ";
const FIRST_LINE = Buffer.from(`${SIGNATURE}1\n`);
const CHECKSUM_BYTES = 32;
/** Well above a batch that ends with the largest row. */
const MAX_FRAME_BYTES = 512 * 1024 * 1024;

const headSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("start"), format: z.int().min(1), rowtrail: z.string(), createdAt: z.string() }),
  z.object({ type: z.literal("rows"), table: z.string(), columns: z.array(z.string()).min(1), count: z.int() }),
  z.object({ type: z.literal("sequence"), table: z.string(), column: z.string(), last: z.int().min(1) }),
  z.object({ type: z.literal("end") }),
]);

export type Head = z.infer<typeof headSchema>;

export interface Frame {
  head: Head;
  body?: Buffer;
}

export function badBackup(message: string): RowtrailError {
  return new RowtrailError("BAD_BACKUP", message);
}

const chained = (previous: Buffer, packed: Buffer) => createHash("sha256").update(previous).update(packed).digest();

/** Gives a function that appends a frame. The last one's head must be "end". */
export async function frameWriter(file: FileHandle): Promise<(frame: Frame) => Promise<void>> {
  let checksum: Buffer = FIRST_LINE;
  await file.appendFile(FIRST_LINE);
  return async ({ head, body = Buffer.alloc(0) }) => {
    const packed = await promisify(gzip)(Buffer.concat([Buffer.from(`${JSON.stringify(head)}\n`), body]), { level: 1 });
    const length = Buffer.alloc(4);
    length.writeUInt32BE(packed.length);
    checksum = chained(checksum, packed);
    await file.appendFile(Buffer.concat([length, packed, checksum]));
  };
}

/** Fewer bytes only at the end of the file. */
async function readBytes(file: FileHandle, count: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(count);
  let filled = 0;
  while (filled < count) {
    const { bytesRead } = await file.read(bytes, filled, count - filled, null);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return bytes.subarray(0, filled);
}

export async function startsLikeBackup(file: FileHandle): Promise<boolean> {
  return (await readBytes(file, SIGNATURE.length)).toString("latin1") === SIGNATURE;
}

async function unpack(packed: Buffer): Promise<Frame | undefined> {
  try {
    const bytes = await promisify(gunzip)(packed, { maxOutputLength: MAX_FRAME_BYTES });
    const lineEnd = bytes.indexOf("\n");
    return {
      head: headSchema.parse(JSON.parse(bytes.toString("utf8", 0, lineEnd))),
      body: bytes.subarray(lineEnd + 1),
    };
  } catch {
    return undefined;
  }
}

/** Every frame before the end, each only once its checksum is right. Throws unless the file ends where it should. */
export async function* readFrames(file: FileHandle): AsyncGenerator<Frame, void> {
  if (!(await startsLikeBackup(file))) {
    throw badBackup('It isn\'t a backup. Give a file just as "rowtrail store export" wrote it.');
  }
  const layout = await readBytes(file, FIRST_LINE.length - SIGNATURE.length);
  if (/^([2-9]\n|\d\d)$/.test(layout.toString())) throw badBackup("A newer Rowtrail wrote it. Upgrade Rowtrail.");
  let checksum: Buffer = Buffer.concat([Buffer.from(SIGNATURE), layout]);
  let offset = FIRST_LINE.length;
  const damaged = () => badBackup(`It is damaged after byte ${offset}. Copy it again, or use another backup.`);
  const exactly = async (count: number) => {
    const bytes = await readBytes(file, count);
    if (bytes.length === count) return bytes;
    throw badBackup(`It is cut off, or damaged, after byte ${offset}. Copy it again, or use another backup.`);
  };
  for (;;) {
    const length = (await exactly(4)).readUInt32BE();
    if (length > MAX_FRAME_BYTES) throw damaged();
    const packed = await exactly(length);
    checksum = chained(checksum, packed);
    const frame = checksum.equals(await exactly(CHECKSUM_BYTES)) ? await unpack(packed) : undefined;
    if (!frame) throw damaged();
    offset += 4 + length + CHECKSUM_BYTES;
    if (frame.head.type === "end") break;
    yield frame;
  }
  if ((await readBytes(file, 1)).length > 0) throw damaged();
}
