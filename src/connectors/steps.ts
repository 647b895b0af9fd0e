// The contract of a destination without transactions. It is written in steps, each of which arrives or doesn't.
//
// The engine does the rest. It logs which changes it is about to send and which were taken, goes on past a refused row,
// and reads the destination to see what has arrived. It sends a step again only after such a read has shown no trace of it.

import type { JsonObject, Row } from "../rows/index.js";

export type Action = "delete" | "update" | "create";

/** One row to write. */
export interface Step {
  /** Values of the shape's key columns. */
  address: Row;
  /** For an update that gives its row that address: the one that it has now. Only with `moves`. */
  former?: Row;
  /** The whole row, in the shape's columns. Empty for a delete. */
  row: Row;
  /** The same when a run sends this step again, and never another step's: an idempotency key. It shows no values. */
  id: string;
}

/** A `reason` is a clause for people, such as `the API answered 422 ("no such city")`. It may quote values, but no secret. */
export type StepOutcome =
  /** Also for a delete that found no row. With `queued`, the destination has only promised to write it. */
  | { state: "done"; queued?: boolean }
  /**
   * Nothing was written, and the fault is this row's: also an update that finds no row, and a create that finds one.
   * With `early`, it may only need other steps to go first, so it is sent again for as long as others get through.
   */
  | { state: "refused"; reason: string; early?: boolean }
  /**
   * It may have been written. With `running` it may yet be, as after a timeout or a broken connection. With `alone`, its
   * call was refused as a whole, perhaps halfway and for another row's fault, so it gets a call of its own next time.
   */
  | { state: "unknown"; reason: string; running: boolean; alone?: boolean };

export interface StepWriter {
  /**
   * Gives an outcome for each step, in order. Steps of one call have different addresses, so they may go in any order or
   * together. An update leaves `skipColumns` alone. With soft delete, a delete marks its row and a create revives a
   * marked one. Never repeat a create that may have been written: say "unknown".
   *
   * Throw for a fault that is no row's own, such as a refused login. That ends the delivery, and says that none of this
   * call's steps was written, unless the error's code is OUTCOME_UNKNOWN.
   */
  write(action: Action, steps: Step[]): Promise<StepOutcome[]>;
  /** Where an action takes another number of steps in a call than `batchSize`. */
  batchSizes?: Partial<Record<Action, number>>;
  /** Never throws. */
  close(): Promise<void>;
}

/** What a writer is opened for, beside the shape. */
export interface StepTurn {
  /** All that it will be asked to do. Deletes come before any update, and updates before creates where that is possible. */
  actions: Action[];
  /** Await it last thing before each request leaves, retries too. It is cheap, and throws if this process may no longer write. */
  confirm(): Promise<void>;
  /** Await it with the other rows that a step will delete or change, whole. Without it, no copy is wanted. */
  keepCascaded?(of: { table: string; own: boolean; action: "deleted" | "changed" }, rows: JsonObject[]): Promise<void>;
  signal: AbortSignal;
}

export interface Stepwise<Shape> {
  /** The most steps for one call of `write`. */
  batchSize: number;
  /** For how long a request may still take effect, or not show in a read, after it was answered or given up. */
  settleSeconds: number;
  /** An update can give a row another address. Otherwise that takes a delete and a create. */
  moves?: boolean;
  /** Creates a missing table. Throws, before it writes anything, if it can't do one of the actions. */
  open(write: Shape & StepTurn): Promise<StepWriter>;
}
