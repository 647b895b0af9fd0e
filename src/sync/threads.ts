import { availableParallelism } from "node:os";
import type { Piscina } from "piscina";
import type { RawRows } from "../connectors/types.js";
import { type Encoding, encode, fingerprint } from "./slice-work.js";

export const THREADS = Math.min(4, availableParallelism());

/** Less than this is done sooner than a thread starts, and holds the event loop for a few milliseconds. */
const WORTH_A_THREAD = { rows: 1_000, bytes: 1024 * 1024 };

let pool: Promise<Piscina> | undefined;

async function onThread<Result>(name: "fingerprint" | "encode", task: RawRows | Encoding): Promise<Result> {
  pool ??= import("piscina").then(
    ({ Piscina }) =>
      new Piscina({
        filename: new URL("./slice-work.js", import.meta.url).href,
        minThreads: 0,
        maxThreads: THREADS,
        idleTimeout: 10_000,
        resourceLimits: { maxYoungGenerationSizeMb: 12 },
      }),
  );
  return (await pool).run(task, { name });
}

function isSmall({ bytes, ends }: RawRows, count: number): boolean {
  return count < WORTH_A_THREAD.rows && (bytes.length * count) / ends.length < WORTH_A_THREAD.bytes;
}

export async function fingerprintRows({ bytes, ends }: RawRows): Promise<Uint8Array> {
  const rows = { bytes, ends };
  return isSmall(rows, ends.length) ? fingerprint(rows) : onThread("fingerprint", rows);
}

export function encodeRows(encoding: Encoding): ReturnType<typeof encode> {
  return isSmall(encoding.rows, encoding.indexes.length) ? encode(encoding) : onThread("encode", encoding);
}
