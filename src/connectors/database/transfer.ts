// The parts of a session that carry values from and to the server.
import type { Row } from "../../rows/index.js";
import type { Since, Tracking } from "../tracking.js";
import type { TableRead } from "../types.js";
import type { Field, Relation, Table } from "./relations.js";

/** A read whose rows are taken for all that there are. */
export interface ReadRequest {
  side: "source" | "destination";
  /** The table that a destination's query selects from, quoted. */
  table?: string;
  /** Without it, the relation is a table or view. */
  query: string | undefined;
  /** The pipeline wants only what policies and masks let its user see. */
  throughPolicies: boolean;
}

export type Streamed = Pick<TableRead, "batches" | "decoder" | "rowsExpected" | "facts">;

/** Where a read's isolation differs from the connection's. */
export interface Isolation {
  /** The server has refused this read under snapshot isolation. */
  withoutSnapshot: boolean;
  /** As in ReadOptions. */
  confirming: boolean;
}

/** A source's read of one whole table, for a reader that keeps cursors. */
export interface TrackRequest extends Since {
  /** `sourceConfig.read`. Without one, the best method that needs no set-up. */
  read: "log" | "tracked" | undefined;
}

export interface Tracked {
  tracking: Tracking;
  /** Every row, in place of what `stream` would give. */
  streamed?: Streamed;
}

export interface Reading {
  /** Before the table is described: makes the statements that follow see one moment. A group's sessions already do. */
  pin?(table: string, request: TrackRequest): Promise<void>;
  /** After that, and before `stream`. `relation` is the table with its current types. */
  track?(table: Table, relation: Relation, request: TrackRequest): Promise<Tracked>;
  /** Comes before anything else in the session. */
  isolate?(isolation: Isolation): Promise<void>;
  /** A table or view with the types that its rows really have, where the catalog's may be out of date. */
  current?(table: Table): Promise<Relation>;
  derive(query: string): Promise<Relation>;
  /** Reads the relation's rows, as `q`, in one statement. With a request, it fails if the server may hide any of it. */
  stream(relation: Relation, where?: string, request?: ReadRequest): Promise<Streamed>;
}

/** The session takes nothing else until `done`. From `sent` on, the server works without our help. */
export interface Loading {
  sent?: Promise<void>;
  done: Promise<void>;
}

export interface Loader {
  createStage(name: string, fields: Field[], keys?: Field[]): Promise<void>;
  /** Rows hold one fitted cell for each field. `keyOf` describes a row, for messages. */
  load(stage: string, fields: Field[], rows: Row[], keyOf: (row: Row) => string): Loading;
  /** Like `load`, straight into a table that this transaction created. Only the result uses the session. */
  loadNew?(table: string, fields: Field[], rows: Row[], keyOf: (row: Row) => string): () => Loading;
  /** Readies a filled temporary table for joins on these columns. */
  prepareJoins?(stage: string, columns: string[], indexed: boolean): Promise<void>;
  /** Finds a staged value that its column would alter in a way that only the server knows. */
  findAltered?(stage: string, fields: Field[], keys: Field[]): Promise<{ field: Field; key: Row } | undefined>;
  /** Changes a column's type, in the table and the stages that hold it. A typed key that becomes text gets its exact form. */
  widen(table: Table, field: Field, native: string, stages: string[], isKey: boolean): Promise<void>;
}
