import type { ConnectorSchemas, DeclaredType, Endpoint } from "../config/types.js";
import type { ChangeStats } from "../rows/changes.js";
import type { Cell, Column, Row } from "../rows/columns.js";
import type { JsonObject } from "../rows/json.js";

// Connectors throw only RowtrailErrors, marked transient when trying again could help.

export interface ReadOptions {
  /** Declared types by column name. An untyped source parses these columns as declared, instead of inferring. */
  declared: ReadonlyMap<string, DeclaredType>;
  /** The columns of the last snapshot, so that inferred types and the spelling of names don't flip between runs. */
  previous: readonly Column[];
  /** The key, if it is known before reading. Inference never merges two spellings of a key, such as 1.1 and 1.10. */
  key: readonly string[];
  signal: AbortSignal;
  /** For a source that has to fetch every row before it can give one: how many it has so far. */
  onFetched?(rows: number): void;
}

/** Rows as the source sent them, not yet parsed: a row whose bytes haven't changed never needs to be. */
export interface RawRows {
  /** UTF-8. Row `i` runs from `ends[i - 1]` (or 0) to `ends[i]`. */
  bytes: Uint8Array;
  ends: Uint32Array;
  /** The line on which each row starts, for messages about a file. */
  lines?: Uint32Array;
}

/**
 * Parses raw rows, on any thread. `module` is the URL of a module that exports
 * `createDecoder(settings): (raw: string) => Row`. The same text and settings must always give the same row.
 */
export interface DecoderSpec {
  module: string;
  settings: JsonObject;
}

/** One consistent read. `batches` throws if the read may be incomplete: reaching its end means every row was seen. */
export interface TableRead {
  /** What messages call it: `customers.csv`, `table public.orders`. */
  place: string;
  /** Empty only when a source without a schema has no rows. */
  columns: Column[];
  primaryKey?: string[];
  /** An estimate, for progress. */
  rowsExpected?: number;
  /** For a sheet: the number that it shows beside a row that was given, by the row's position from 1. */
  numberOf?(position: number): number | undefined;
  /** Needed when the batches are raw. One read gives either raw or parsed batches, never both. */
  decoder?: DecoderSpec;
  /** Each holds at most about MAX_BATCH_BYTES, and is the reader's to keep. */
  batches: AsyncIterable<Row[] | RawRows>;
  /** Frees the connection or file promptly, however much was read. Never throws. */
  close(): Promise<void>;
}

export interface Source {
  read(options: ReadOptions): Promise<TableRead>;
}

/** What a delivery writes. */
export interface WriteShape {
  columns: Column[];
  /** The columns that address a row. */
  key: string[];
  /** Rowtrail created the table, so it may add a column, or widen one. */
  owned: boolean;
  /** The columns that a later read takes the pipeline's key from, so their values must come back as they went in. */
  readBack?: string[];
}

export interface WriteBatch {
  /** Whole rows, to be updated or else inserted. */
  upserts: Row[];
  /** Values of the shape's key columns. All deletes of a delivery take effect before any upsert. */
  deletes: Row[];
}

export interface Delivery extends WriteShape {
  /** Can be read once. */
  batches: AsyncIterable<WriteBatch>;
  /** Names the lock to take inside the transaction. Anyone else who holds it has lost the pipeline's lease. */
  lock: string;
  /** Call it while holding the lock, just before committing. It throws if this process may no longer write. */
  confirm(): Promise<void>;
  signal: AbortSignal;
}

/** The error code for a commit that was sent and not answered. Any other error means that nothing was written. */
export const OUTCOME_UNKNOWN = "OUTCOME_UNKNOWN";

export interface Destination {
  /** Where it is and which rows are ours, without secrets. When this changes, the destination is read again. */
  identity: string;
  /** What else a read of it depends on. When this changes it is read again too, and is still the same destination. */
  readBasis?: string;
  uniqueColumns?: string[];
  /** Written on insert, and never updated. */
  skipColumns: string[];
  /** Empty text is written as NULL. */
  emptyAsNull?: boolean;
  /** Null when the table doesn't exist yet. `generated` columns are the destination's own, and never written. */
  describe(signal: AbortSignal): Promise<{ primaryKey?: string[]; generated: string[] } | null>;
  /** The rows that are ours: those that its `query` selects, less the soft-deleted. The table exists. */
  read(options: ReadOptions): Promise<TableRead>;
  /** With soft delete: the column that holds the mark, and the rows that `read` leaves out for having it. */
  marked?: { column: string; read(options: ReadOptions): Promise<TableRead> };
  /** What `read` gives for a cell that was written, where the format can't tell two cells apart. */
  readsAs?(column: Column, cell: string): Cell;
  /** Throws what would stop a delivery (rights, columns, types), and returns warnings. Writes nothing. */
  check(shape: WriteShape, signal: AbortSignal): Promise<string[]>;
  /** All or nothing, and harmless to repeat. Creates a missing table, even when there are no rows. */
  deliver(delivery: Delivery): Promise<void>;
}

export interface DiffDocument {
  name: string;
  /** UTC, with six fractional digits and no zone. */
  date: string;
  uuid: string;
  version: string;
  updates: { old: JsonObject; new: JsonObject }[];
  inserts: JsonObject[];
  deletes: JsonObject[];
  stats: ChangeStats;
}

export interface DiffDestination {
  /** Throws what would stop a write. Writes nothing. */
  check(signal: AbortSignal): Promise<void>;
  /** Stores the document unless one with its uuid is there. `print` is for a destination that only shows it. */
  write(document: DiffDocument, options: { signal: AbortSignal; print(line: string): void }): Promise<void>;
}

/** Its functions do no I/O, and what they return holds no connection between calls. Drivers load on first use. */
export interface Connector extends ConnectorSchemas {
  openSource(endpoint: Endpoint): Source;
  openDestination?(endpoint: Endpoint): Destination;
  openDiffDestination?(endpoint: Endpoint): DiffDestination;
  /** Whether a source reads the table or file that a destination writes. Both are of this type. */
  feeds?(destination: Endpoint, source: Endpoint): boolean;
}
