import { availableParallelism } from "node:os";
import type { Piscina } from "piscina";
import { type Encoding, encode } from "./encode.js";

export const THREADS = Math.min(4, availableParallelism());
/** One core is left to the reading and the store. */
const POOL_SIZE = Math.max(1, Math.min(4, availableParallelism() - 1));

/** Less than this is done sooner than it is handed over, and holds the event loop for a few milliseconds. */
const WORTH_A_THREAD = { rows: 1_000, bytes: 1024 * 1024 };

/** A thread takes about as long to start and warm up as this many rows take in place. */
const WORTH_A_POOL = 20_000;
let rowsMet = 0;
let pool: Promise<Piscina> | undefined;

/** The rows' bytes are given away, and can't be read afterwards. */
export async function encodeRows(encoding: Encoding): ReturnType<typeof encode> {
  const { bytes, ends } = encoding.rows;
  rowsMet += ends.length;
  if ((ends.length < WORTH_A_THREAD.rows || rowsMet < WORTH_A_POOL) && bytes.length < WORTH_A_THREAD.bytes)
    return encode(encoding);
  pool ??= import("piscina").then(
    ({ Piscina }) =>
      new Piscina({
        filename: new URL("./encode-thread.js", import.meta.url).href,
        minThreads: 0,
        maxThreads: POOL_SIZE,
        // Each takes about 50 MB, which a delivery then needs.
        idleTimeout: 500,
        resourceLimits: { maxYoungGenerationSizeMb: 12 },
      }),
  );
  return (await pool).run(encoding, { transferList: [bytes.buffer as ArrayBuffer] });
}
