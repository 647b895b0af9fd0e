import { constants, type FileHandle, open } from "node:fs/promises";
import { codeOf, RowtrailError } from "../../base/index.js";
import { type FileLocation, fileError, NOT_A_FILE } from "./location.js";

export function badFile(message: string): RowtrailError {
  return new RowtrailError("BAD_FILE", message);
}

/** An open file that can be read several times, and gives the same bytes each time or throws. */
export interface Input extends FileLocation {
  size: number;
  blocks(start?: number, end?: number): AsyncGenerator<Buffer, undefined>;
  assertUnchanged(): Promise<void>;
  close(): Promise<void>;
}

// Past about 1 MB, Node keeps a string outside the heap, where it is freed late.
export const BLOCK_BYTES = 512 * 1024;

/** Opening a named pipe would otherwise wait for its writer. */
const READ_WITHOUT_WAITING = constants.O_RDONLY | constants.O_NONBLOCK;

const AS_PATTERN = " For a source in a folder of parts, end it with /* or /**.";

export async function openInput(file: FileLocation, signal: AbortSignal): Promise<Input> {
  const handle = await open(file.path, READ_WITHOUT_WAITING).catch((error) => {
    throw fileError(file, error);
  });
  return inputOn(handle, file, signal);
}

export async function inputOn(handle: FileHandle, file: FileLocation, signal: AbortSignal): Promise<Input> {
  const fail = (error: unknown): never => {
    throw fileError(file, error);
  };
  const opened = await handle.stat({ bigint: true });
  if (!opened.isFile()) {
    await handle.close();
    throw new RowtrailError(
      "FILE_UNAVAILABLE",
      `${file.place}: ${NOT_A_FILE}${opened.isDirectory() ? AS_PATTERN : ""}`,
    );
  }
  const size = Number(opened.size);

  async function assertUnchanged(): Promise<void> {
    const now = await handle.stat({ bigint: true }).catch(fail);
    // Renaming another file over this one touches ctime too, but leaves what is being read whole.
    const touched = now.ctimeNs !== opened.ctimeNs && now.nlink === opened.nlink;
    if (now.size === opened.size && now.mtimeNs === opened.mtimeNs && !touched) return;
    throw new RowtrailError(
      "FILE_CHANGED",
      `${file.place} changed while it was being read. Run again once it is complete, or have its writer save under another name and then rename.`,
      { transient: true },
    );
  }

  async function readAt(position: number, end: number): Promise<Buffer> {
    const buffer = Buffer.allocUnsafeSlow(Math.min(BLOCK_BYTES, end - position));
    const { bytesRead } = await handle.read(buffer, 0, buffer.length, position).catch(fail);
    await assertUnchanged();
    if (bytesRead === 0 && position < end) throw badFile(`${file.place} ends early. It may be cut off: save it again.`);
    return buffer.subarray(0, bytesRead);
  }

  async function* blocks(start = 0, end = size): AsyncGenerator<Buffer, undefined> {
    let next = readAt(start, end);
    for (let position = start; position < end; ) {
      const block = await next;
      position += block.length;
      // The disk works on the next block meanwhile. Its failure is thrown when it is awaited.
      next = readAt(position, end);
      next.catch(() => {});
      signal.throwIfAborted();
      yield block;
    }
    await next;
    await assertUnchanged();
  }

  return { ...file, size, blocks, assertUnchanged, close: () => handle.close().catch(() => {}) };
}

export async function bytesOf(input: Input, start: number, end: number): Promise<Buffer<ArrayBuffer>> {
  const bytes = Buffer.allocUnsafeSlow(end - start);
  let filled = 0;
  for await (const block of input.blocks(start, end)) filled += block.copy(bytes, filled);
  return bytes;
}

/** Opens a file for `start`, whose result takes over closing it. */
export async function withInput<T>(
  file: FileLocation,
  signal: AbortSignal,
  start: (input: Input) => Promise<T>,
): Promise<T> {
  const input = await openInput(file, signal);
  try {
    return await start(input);
  } catch (error) {
    await input.close();
    throw error;
  }
}

export function openExisting(file: FileLocation, signal: AbortSignal): Promise<Input | undefined> {
  return openInput(file, signal).catch((error) => {
    if (codeOf(error) === "FILE_NOT_FOUND") return undefined;
    throw error;
  });
}

/** Opens a file for as long as `use` takes. Undefined if there is no such file. */
export async function usingExisting<T>(
  file: FileLocation,
  signal: AbortSignal,
  use: (input: Input) => Promise<T>,
): Promise<T | undefined> {
  const input = await openExisting(file, signal);
  return input && use(input).finally(input.close);
}
