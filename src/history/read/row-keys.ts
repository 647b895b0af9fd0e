// Equal rows are numbered here and not by a server, since only here are they as the transformers and types leave them.

import { createCounter, quote, RowtrailError } from "../../base/index.js";
import { parsedBatches, type TableRead } from "../../connectors/index.js";
import { type Column, ROW_KEY, ROW_KEY_COLUMNS, type Row, rowHasher } from "../../rows/index.js";

export interface RowNumberer {
  /** The cells of ROW_KEY_COLUMNS for the next row. */
  keyOf(row: Row): [hash: string, copy: string];
  close(): void;
}

/** For one pass over a table's rows. */
export function rowNumberer(columns: readonly Column[], ignored: readonly string[]): RowNumberer {
  const [hashOf, counter] = [rowHasher(columns, ignored), createCounter()];
  return {
    keyOf(row) {
      const digest = hashOf(row);
      return [digest.toString("hex", 0, 16), String(counter.count(digest))];
    },
    close: counter.close,
  };
}

/** A read with the key columns of a table that has none. Closing it closes `read`. */
export function withRowKeys(read: TableRead, ignored: readonly string[]): TableRead {
  const taken = read.columns.find(({ name }) => ROW_KEY.includes(name));
  if (taken) {
    const fault = `${read.place} has no key, and a column named ${quote(taken.name)}, which Rowtrail needs for one`;
    throw new RowtrailError("NO_KEY", `${fault}. Set "key", or rename the column with sourceTransformers.`);
  }
  const { keyOf, close } = rowNumberer(read.columns, ignored);
  async function* batches(): AsyncGenerator<Row[]> {
    try {
      for await (const rows of parsedBatches(read)) yield rows.map((row) => [...row, ...keyOf(row)]);
    } finally {
      close();
    }
  }
  return {
    ...read,
    columns: [...read.columns, ...ROW_KEY_COLUMNS],
    primaryKey: [...ROW_KEY],
    decoder: undefined,
    batches: batches(),
    close: () => read.close().finally(close),
  };
}
