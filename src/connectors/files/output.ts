import type { FileHandle } from "node:fs/promises";
import type { Witness } from "../types.js";
import { isUtf8Name, LONE_SURROGATE, loadIconv, markOf } from "./encoding.js";
import type { Input } from "./input.js";
import { witnessMaker } from "./witness.js";

/** Text on its way to a file. */
export interface Output {
  encoding: string;
  /** Whether the file's encoding can hold the text exactly. */
  holds(text: string): boolean;
  write(text: string): void;
  /** Writes what has gathered, if it is enough to be worth it. */
  drain(): Promise<void>;
  flush(): Promise<void>;
  /** Passes on UTF-8 that ends between two characters, or any bytes to a file without an encoding. */
  copy(bytes: Buffer): Promise<void>;
  /** Of the bytes that have been flushed. */
  witness(): Witness;
  /** The format sets it if it has a `digest`: what that would give for the new file. */
  digest?: string;
}

const DRAIN_CHARACTERS = 256 * 1024;

/** A file keeps its byte-order mark and the encoding that goes with it. Otherwise it gets the setting's, or UTF-8. */
export async function openOutput(handle: FileHandle, existing: Input | undefined, setting = "utf-8"): Promise<Output> {
  const head = existing && (await existing.blocks(0, Math.min(4, existing.size)).next()).value;
  const mark = head && markOf(head);
  const unordered = /^utf[-_]?(16|32)$/i.exec(setting);
  const encoding = mark?.encoding ?? (unordered ? `utf-${unordered[1]}le` : setting);
  const iconv = isUtf8Name(encoding) ? undefined : await loadIconv(encoding);
  const encode = (text: string) => (iconv ? iconv.encode(text, encoding) : Buffer.from(text));
  let pending = mark || unordered || /sig$/i.test(setting) ? "\ufeff" : "";

  const written = witnessMaker();

  function append(bytes: Buffer): Promise<void> {
    written.add(bytes);
    return handle.appendFile(bytes);
  }

  async function flush(): Promise<void> {
    const text = pending;
    pending = "";
    if (text !== "") await append(encode(text));
  }

  return {
    encoding,
    holds: (text) =>
      !LONE_SURROGATE.test(text) && (!iconv || iconv.decode(encode(text), encoding, { stripBOM: false }) === text),
    write(text) {
      pending += text;
    },
    drain: async () => (pending.length >= DRAIN_CHARACTERS ? flush() : undefined),
    flush,
    async copy(bytes) {
      await flush();
      await append(iconv ? encode(bytes.toString()) : bytes);
    },
    witness: written.witness,
  };
}
