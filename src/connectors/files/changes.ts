import type { Row } from "../../rows/columns.js";
import { keyColumnsOf, keyEncoder } from "../../rows/keys.js";
import type { Delivery } from "../types.js";
import { createSpool, type Spool } from "../untyped/spool.js";

/** A delivery's changes, to be matched against the rows of a file as they stream past. */
export interface Changes {
  /** What becomes of the file's row with this key: a new row, null to drop it, or undefined to leave it. */
  take(key: string): Row | null | undefined;
  /** The upserts that nothing took. */
  rest(): AsyncGenerator<Row[]>;
}

export interface Gathered {
  isEmpty: boolean;
  upserts(): AsyncGenerator<Row[]>;
  /** Holds each changed key in memory. The rows stay in the spool. */
  index(): Promise<Changes>;
}

const [DROPPED, TAKEN] = [-1, -2];

async function* rowsIn(spool: Spool, signal: AbortSignal): AsyncGenerator<Row[]> {
  for await (const piece of spool.replay()) {
    signal.throwIfAborted();
    yield piece
      .slice(0, -1)
      .split("\n")
      .map((line): Row => JSON.parse(line));
  }
}

async function indexed(delivery: Delivery, upserts: Spool, deletes: Spool): Promise<Changes> {
  const keyOf = keyEncoder(delivery.columns, delivery.key);
  const deletedKeyOf = keyEncoder(keyColumnsOf(delivery.columns, delivery.key), delivery.key);
  /** A key's upsert by its number, or DROPPED, or TAKEN. */
  const fates = new Map<string, number>();
  const ends: number[] = [];
  for await (const rows of rowsIn(upserts, delivery.signal)) {
    for (const row of rows) {
      fates.set(keyOf(row), ends.length);
      ends.push((ends.at(-1) ?? 0) + Buffer.byteLength(JSON.stringify(row)) + 1);
    }
  }
  // A key that is deleted and also upserted loses its row, and gets a new one at the end.
  for await (const keys of rowsIn(deletes, delivery.signal))
    for (const key of keys) fates.set(deletedKeyOf(key), DROPPED);
  return {
    take(key) {
      const fate = fates.get(key);
      if (fate === undefined || fate < 0) return fate === undefined ? undefined : null;
      fates.set(key, TAKEN);
      return JSON.parse(upserts.slice(ends[fate - 1] ?? 0, ends[fate] ?? 0));
    },
    async *rest() {
      for await (const rows of rowsIn(upserts, delivery.signal))
        yield rows.filter((row) => fates.get(keyOf(row)) !== TAKEN);
    },
  };
}

/** Reads a delivery to its end, so that `use` can go through it as often as it needs. */
export async function withChanges(delivery: Delivery, use: (gathered: Gathered) => Promise<void>): Promise<void> {
  const [upserts, deletes] = [createSpool(), createSpool()];
  const lines = (rows: Row[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
  let isEmpty = true;
  try {
    for await (const batch of delivery.batches) {
      delivery.signal.throwIfAborted();
      isEmpty &&= batch.upserts.length + batch.deletes.length === 0;
      if (batch.upserts.length > 0) await upserts.add(lines(batch.upserts));
      if (batch.deletes.length > 0) await deletes.add(lines(batch.deletes));
    }
    await use({
      isEmpty,
      upserts: () => rowsIn(upserts, delivery.signal),
      index: () => indexed(delivery, upserts, deletes),
    });
  } finally {
    await Promise.all([upserts.close(), deletes.close()]);
  }
}
