// The parts of the Postgres wire protocol that the bridge needs. A message is a type letter, a length and a body.
import type { Socket } from "node:net";

export const PROTOCOL_3 = 196_608;
export const CANCEL_REQUEST = 80_877_102;
const ENCRYPTION_REQUESTS = [80_877_103, 80_877_104];
/** Our own: this connection carries no SQL, and keeps the owner alive. */
export const ATTACH_REQUEST = 0x526f_7774;
const LONGEST_STARTUP = 10_000;
const HEADER = 5;

export type Startup = { code: number; body: Buffer };

export function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

/** Strings get their closing zero byte. */
export function message(type: string, ...parts: (string | Buffer)[]): Buffer {
  const body = Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(`${part}\0`) : part)));
  return Buffer.concat([Buffer.from(type), int32(body.length + 4), body]);
}

export const READY = message("Z", Buffer.from("I"));

export function errorMessage(severity: "ERROR" | "FATAL", code: string, text: string): Buffer {
  return message("E", `S${severity}`, `V${severity}`, `C${code}`, `M${text}`, "");
}

export function startupPacket(code: number): Buffer {
  return Buffer.concat([int32(8), int32(code)]);
}

export function typeOf(bytes: Buffer | undefined): string {
  return String.fromCharCode(bytes?.[0] ?? 0);
}

/** The zero-terminated string that starts `skip` bytes into a message's body. */
export function textOf(bytes: Buffer, skip = 0): string {
  return bytes.toString("utf8", HEADER + skip, bytes.indexOf(0, HEADER + skip));
}

/** The statement of a Query or Parse message. */
export function sqlOf(bytes: Buffer): string {
  return textOf(bytes, typeOf(bytes) === "P" ? bytes.indexOf(0, HEADER) + 1 - HEADER : 0);
}

/** Cuts a stream into messages. Pieces are joined only when a message is complete, so a long one is copied once. */
export function messageSplitter(onMessage: (message: Buffer) => void): (piece: Buffer) => void {
  let pieces: Buffer[] = [];
  let held = 0;
  let needed = HEADER;
  return (piece) => {
    pieces.push(piece);
    held += piece.length;
    if (held < needed) return;
    const bytes = pieces.length === 1 ? piece : Buffer.concat(pieces);
    let at = 0;
    for (;;) {
      needed = held - at < HEADER ? HEADER : Math.max(HEADER, 1 + bytes.readUInt32BE(at + 1));
      if (held - at < needed) break;
      onMessage(bytes.subarray(at, at + needed));
      at += needed;
    }
    pieces = at < held ? [bytes.subarray(at)] : [];
    held -= at;
  };
}

/** A connection's first packet, after declining encryption. Undefined if there is no valid one. */
export async function readStartup(socket: Socket): Promise<Startup | undefined> {
  const length = (await readBytes(socket, 4))?.readInt32BE() ?? 0;
  const packet = length >= 8 && length <= LONGEST_STARTUP ? await readBytes(socket, length - 4) : undefined;
  if (!packet) return undefined;
  const code = packet.readInt32BE();
  if (!ENCRYPTION_REQUESTS.includes(code)) return { code, body: packet.subarray(4) };
  socket.write("N");
  return readStartup(socket);
}

function readBytes(socket: Socket, length: number): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    const attempt = () => {
      const bytes: Buffer | null = socket.read(length);
      if (!bytes && !socket.destroyed) return;
      socket.off("readable", attempt).off("close", attempt);
      resolve(bytes?.length === length ? bytes : undefined);
    };
    socket.on("readable", attempt).on("close", attempt);
    attempt();
  });
}
