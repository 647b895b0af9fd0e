import type { ConnectorSchemas, DeclaredType, Endpoint } from "../config/index.js";
import type { Cell, ChangeStats, Column, JsonObject, Row } from "../rows/index.js";
import type { ChangeLog } from "./change-log.js";
import type { TableDefinition, TableId } from "./definitions.js";
import type { Stepwise } from "./steps.js";
import type { RawRows, Since, Tracking } from "./tracking.js";

export type { RawRows };

// Connectors throw only RowtrailErrors, marked transient when trying again could help.

export interface ReadOptions {
  /** Declared types by column name. An untyped source parses these columns as declared, instead of inferring. */
  declared: ReadonlyMap<string, DeclaredType>;
  /** Columns that are said to hold dates, without a declared type. A spreadsheet's day numbers are dates there. */
  dated?: readonly string[];
  /** The columns of the last snapshot, so that inferred types and the spelling of names don't flip between runs. */
  previous: readonly Column[];
  /** The key, if it is known before reading. Inference never merges two spellings of a key, such as 1.1 and 1.10. */
  key: readonly string[];
  /** This read checks the absences of one that said `mayMiss`. It should not be prone to miss the same rows. */
  confirming?: boolean;
  /** For a destination with a query: give `stored` too. */
  whole?: boolean;
  /** The rows go to MongoDB or nowhere else, so a source of documents can give tagged columns. See rows/tagged.ts. */
  tagged?: boolean;
  /** Asks for `tracking`. */
  since?: Since;
  signal: AbortSignal;
  /** For a source that has to fetch every row before it can give one: how many it has so far. */
  onFetched?(rows: number): void;
}

/**
 * Parses raw rows, on any thread. `module` is the URL of a module that exports
 * `createDecoder(settings): (raw: string) => Row`. The same text and settings must always give the same row.
 */
export interface DecoderSpec {
  module: string;
  settings: JsonObject;
}

/** What a source knows about a read that its rows don't show. It holds no values of rows. */
export interface ReadFacts {
  /** How far the source had come. Of two reads with one `lineage`, the one with the lower `order` (digits) is older. */
  position?: { lineage: string; order: string };
  /** For a file of lines: whether its last row has its line end. */
  endsLine?: boolean;
  /** For several such files: the same, by the name of each. */
  partsEndLine?: Record<string, boolean>;
  /** A row that moved during the read may have been missed, so an absence counts only if another read confirms it. */
  mayMiss?: boolean;
}

/** What a read would give for each of these cells, once written. Null for one that wouldn't be taken whole. */
export type Respell = (cells: string[]) => Promise<Cell[]>;

/** One consistent read. `batches` throws if the read may be incomplete: reaching its end means every row was seen. */
export interface TableRead {
  /** What messages call it: `customers.csv`, `table public.orders`. */
  place: string;
  /** Empty only when a source without a schema has no rows. */
  columns: Column[];
  /** For each column, where a catalog has it: its table's id, a space, and a number that renaming doesn't change. */
  places?: (string | undefined)[];
  /** With `whole`: the table's own columns, whose cells follow those of `columns` in each row. */
  stored?: Column[];
  primaryKey?: string[];
  /** An estimate, for progress. */
  rowsExpected?: number;
  /** For a sheet: the number that it shows beside a row that was given, by the row's position from 1. */
  numberOf?(position: number): number | undefined;
  /** Needed when the batches are raw. One read gives either raw or parsed batches, never both. */
  decoder?: DecoderSpec;
  /** Each holds at most about MAX_BATCH_BYTES, and is the reader's to keep. */
  batches: AsyncIterable<Row[] | RawRows>;
  tracking?: Tracking;
  /** Asked once `batches`, or the changes, have ended. It must work after `close`. */
  facts?(): ReadFacts;
  /** For a destination whose server parses this written column's values and has its own spelling. Works after `close`. */
  respeller?(written: Column): Respell | undefined;
  /** Frees the connection or file promptly, however much was read. Never throws. */
  close(): Promise<void>;
}

export interface Source {
  read(options: ReadOptions): Promise<TableRead>;
}

/** What a table that Rowtrail creates is a copy of. It gets that table's constraints and indexes, and follows them. */
export interface Mirror {
  definition: TableDefinition;
  /** What the last delivery gave back for the table. Only its connector can read it. */
  made: JsonObject | null;
  /** The source's columns that are written under another name, or not at all. */
  renamed?: Record<string, string | null>;
  /** The columns that came after the snapshot that is restored. They keep their values, and so their constraints. */
  later?: string[];
}

export interface Rename {
  from: string;
  to: string;
}

/** What a delivery writes. */
export interface WriteShape {
  columns: Column[];
  /** The columns that address a row. */
  key: string[];
  /**
   * Rows that are equal in `key` may repeat, and each upsert and delete ends with one more cell: its number among them,
   * from 1. A delete takes one away if there are that many, and then an upsert adds one if there are fewer.
   * The destination must neither mark rows nor write empty text as NULL.
   */
  keyless?: boolean;
  mirror?: Mirror;
  /** Rowtrail created the table, so it may add a column, or widen one. */
  owned: boolean;
  /** Columns to rename first, in this order. Each is skipped unless the table has `from` and lacks `to`. */
  renames?: Rename[];
  /** The keys that the pipeline had or has at other times. A table of ours that has one as its primary key gets `key`. */
  otherKeys?: string[][];
  /** `key` is a former one, and means only rows that lack a value in one of these columns. Others may share it by now. */
  lacking?: string[];
  /** The columns that a later read takes the pipeline's key from, so their values must come back as they went in. */
  readBack?: string[];
  /** With insertion transformers: the columns that a plan compares. What is made of one that isn't read can go stale. */
  compared?: string[];
  /** The rows go back to how they were found: with their marks, their empty texts, and their values in identity columns. */
  asFound?: boolean;
}

export interface WriteBatch {
  /** Whole rows, to be updated or else inserted. */
  upserts: Row[];
  /** Values of the shape's key columns. All deletes of a delivery take effect before any upsert. */
  deletes: Row[];
  /** How many of the upserts should find no row at their address. */
  added?: number;
}

/** Rows that the database itself would delete or change along with a delivery, through foreign keys at any depth. */
export interface Cascade {
  /** As messages name it: `public.order_lines`. */
  table: string;
  /** It is the destination's own table. */
  own: boolean;
  action: "deleted" | "changed";
  rows: number;
  /** The pipeline's settings name this table's cascades as intended. */
  intended: boolean;
}

/** A cheap summary of the rows that are ours, which changes whenever they do. Only its connector can read it. */
export type Witness = JsonObject;

export interface Inspection {
  /** Vouches for the rows as they are now. A write during a read that follows shows at the next inspection. */
  witness: Witness;
  /** Set unless the rows are proven to be as the earlier witness saw them: "the table has 0 rows, and had 50". */
  difference?: string;
  /** The columns in which the table's triggers were seen to put the time of a write. They never show drift. */
  stamped?: string[];
}

/** One table's share of a delivery. */
export interface TableWrite extends WriteShape {
  /** Can be read once. */
  batches: AsyncIterable<WriteBatch>;
  /** To be written before this: by the former key, it fills in the new one, and deletes rows that have none. */
  first?: TableWrite;
  /** The addresses of our rows that this delivery leaves alone, and so must not write. It takes a pass over them all. */
  others?(): AsyncIterable<Row[]>;
  /** What the plan took the destination to be. Null if it didn't exist, or isn't known. */
  witness: Witness | null;
  /** Call it before writing if there are cascades, with their rows locked. It throws if they aren't allowed. */
  allowCascades(cascades: Cascade[]): Promise<void>;
  /** Then call it with all of those rows as they are, whole, a batch at a time. Values are typed as in the API. */
  keepCascaded(cascade: Pick<Cascade, "table" | "own" | "action">, rows: JsonObject[]): Promise<void>;
}

/** What makes a delivery the only one that writes. */
export interface Turn {
  /** Names the lock to take inside the transaction. Anyone else who holds it has lost the pipeline's lease. */
  lock: string;
  /** Call it while holding the lock, just before committing. It throws if this process may no longer write. */
  confirm(): Promise<void>;
  /** The rows aren't of one moment of the source, so a foreign key of ours that they break refuses them. */
  keepsLinks?: boolean;
  signal: AbortSignal;
}

export type Write = TableWrite & Turn;

/** What a delivery has left in one table. */
export interface Delivered {
  /** As `Destination.deliver` gives it. */
  witness: Witness | null;
  /** For the next `Mirror`. */
  made: JsonObject | null;
  /** The source's constraints that the table goes without for now, and why. */
  warnings: string[];
}

/** The error code for a commit that was sent and not answered. Any other error means that nothing was written. */
export const OUTCOME_UNKNOWN = "OUTCOME_UNKNOWN";

/** The error code for a delivery that one transaction can't hold. See `Destination.whenTooLarge`. */
export const TOO_LARGE_TO_COMMIT = "TOO_LARGE_TO_COMMIT";

export interface Described {
  primaryKey?: string[];
  /** These columns are the destination's own, and never written. */
  generated: string[];
  /** These may give a value back in a spelling of their own. */
  respelled?: string[];
  /** Other tables inherit from it, and their rows are left out. */
  withoutHeirs?: boolean;
}

export interface Destination {
  /** Where it is and which rows are ours, without secrets. When this changes, the destination is read again. */
  identity: string;
  /** What else a read of it depends on. When this changes it is read again too, and is still the same destination. */
  readBasis?: string;
  uniqueColumns?: string[];
  /** Written on insert, and never updated. */
  skipColumns: string[];
  /** It writes tagged columns as their tags say. Any other is given plain values. */
  takesTags?: boolean;
  /** Empty text is written as NULL. */
  emptyAsNull?: boolean;
  /** Its columns can't be renamed, so one that the source has renamed is written as a new one. */
  keepsNames?: boolean;
  /** Columns that it fills itself, unless the pipeline writes them. A row that is put back may get other values there. */
  assigned?: string[];
  /** Null when the table doesn't exist yet. */
  describe(signal: AbortSignal): Promise<Described | null>;
  /** Throws if there are rows that `withoutHeirs` leaves out. Call it unless earlier runs left them out too. */
  refuseLostHeirs?(signal: AbortSignal): Promise<void>;
  /** The rows that are ours: those that its `query` selects, less the soft-deleted. The table exists. */
  read(options: ReadOptions): Promise<TableRead>;
  /** With soft delete: the column that holds the mark, and the rows that `read` leaves out for having it. */
  marked?: { column: string; read(options: ReadOptions): Promise<TableRead> };
  /** What `read` gives for a cell that was written, where the format can't tell two cells apart. */
  readsAs?(column: Column, cell: string): Cell;
  /** Throws what would stop a delivery (rights, columns, types), and returns warnings. Writes nothing. */
  check(shape: WriteShape, signal: AbortSignal): Promise<string[]>;
  /** Compares the table, which exists, with an earlier witness. A destination without this is read by every run. */
  inspect?(earlier: Witness | null, signal: AbortSignal): Promise<Inspection>;
  /** The cascades that delivering these batches would set off. Writes nothing, and reads no batch if none can. */
  cascades?(shape: WriteShape, batches: AsyncIterable<WriteBatch>, signal: AbortSignal): Promise<Cascade[]>;
  /**
   * All or nothing, and harmless to repeat. Creates a missing table, even when there are no rows. Gives a witness of
   * the delivery's own witness (or of the table that it created) plus its writes, and of nobody else's; or else null.
   */
  deliver(delivery: Write): Promise<Witness | null>;
  /**
   * For a destination that may have no transactions: how it is written instead, or null if it turns out to have them.
   * It may connect to find out. While it gives a way, `deliver` is never called, the shape is never `keyless`, and the
   * destination is read after each delivery, which also renews the witness of one that has `inspect`.
   */
  stepwise?(signal: AbortSignal): Promise<Stepwise<WriteShape> | null>;
  /** How a delivery is written after `deliver` has given it up with TOO_LARGE_TO_COMMIT. */
  whenTooLarge?: Stepwise<WriteShape>;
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
  /** As a destination it is only compared with: what is delivered to it is dropped. */
  storesNothing?: boolean;
  openSource(endpoint: Endpoint): Source;
  /** For a database. Unlike the others, its result holds connections until it is closed. */
  openMoment?(endpoint: Endpoint, options: MomentOptions): Promise<Moment>;
  /** For a database that has `read: log`. */
  openLog?(endpoint: Endpoint, signal: AbortSignal): Promise<ChangeLog>;
  openDestination?(endpoint: Endpoint): Destination;
  openDiffDestination?(endpoint: Endpoint): DiffDestination;
  /** Whether two endpoints of this type lead to one database, by whatever address. */
  sameDatabase?(first: Endpoint, second: Endpoint, signal: AbortSignal): Promise<boolean>;
  /** Whether a source reads the table or file that a destination writes. Both are of this type. */
  feeds?(destination: Endpoint, source: Endpoint): boolean;
  /** Whether two destinations of this type take any of the same rows for theirs. No I/O if their names rule it out. */
  sharesRows?(first: Endpoint, second: Endpoint, signal: AbortSignal, firstIsAlias?: boolean): Promise<boolean>;
  /** Whether a destination's name stands for a table of another name, so that names rule nothing out. */
  isAlias?(destination: Endpoint, signal: AbortSignal): Promise<boolean>;
}

export interface MomentOptions {
  /** Only these tables are locked, and must be readable. It is asked about a table more than once. */
  wanted(table: TableId, defaultSchema: string): boolean;
  /** A table has `read: tracked`. */
  tracked?: boolean;
  /** Closes the moment when it aborts. */
  signal: AbortSignal;
}

/** A database as it was at one moment. Until it is closed, its tables can be written but not truncated or altered. */
export interface Moment {
  defaultSchema: string;
  /** The wanted ones, by schema and name. Partitions count as their parent. Views and extensions' tables aren't listed. */
  tables: TableDefinition[];
  /** How many reads make progress at a time. A further one waits in `read` until another has ended or been closed. */
  width: number;
  /** `config` is a `sourceConfig` that names one of `tables`. A read that is closed early keeps its turn to its end. */
  source(config: unknown): Source;
  /** Prompt, harmless to repeat, and never throws. Reads that are under way fail. */
  close(): Promise<void>;
}
