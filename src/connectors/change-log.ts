// A database's log of changes, as `read: log` follows it. It takes a slot and a publication in the source.

import type { TableId } from "./definitions.js";

/** What one pipeline or group follows. */
export interface LogPlan {
  /** Of its slot and its publication. Undefined before its first run. */
  name: string | undefined;
  /** A pipeline's table, or how a group reads each table: undefined for one that isn't its own. */
  tables: string | ((table: TableId, defaultSchema: string) => "log" | "otherwise" | undefined);
}

/** What a run leaves for the next, and for whoever watches in between. It holds no keys or values. */
export interface LogMark {
  /** Positions, as digits. The log has no change between them, and we never moved the slot past the second. */
  from: string;
  to: string;
  /** Differs once something has changed that the log doesn't tell of. */
  shape: string;
  /** The publication's entries. */
  entries: string[];
  /** By table: open transactions that wrote to it before it was published. */
  early: Record<string, string[]>;
  /** Open transactions whose commit the log may not show. */
  open: string[];
}

/** One run's use of the log. */
export interface Following {
  /** Reads with `read: log` that are opened within `work` take their changes from the log. */
  during<T>(work: () => Promise<T>): Promise<T>;
  /** Once they are sealed: save it, and only then advance to its `to`. */
  mark(): LogMark;
}

export interface Look {
  /** Why a run is needed. */
  due?: "changes" | "definitions" | "slot";
  /** The log has no change up to here. */
  quietTo?: string;
}

export interface SlotState {
  name: string;
  /** Of WAL that the server keeps for it. Null if only a publication is left, or the slot is invalid. */
  retainedBytes: number | null;
  /** The server gives the slot up before it fills the disk. */
  limited: boolean;
}

/** It holds a connection from its first use until it is closed. Its errors name the source. */
export interface ChangeLog {
  /** Server and database, without secrets. */
  address: string;
  /** Throws what would stop `follow`, and returns warnings. Changes nothing. */
  check(plan: LogPlan): Promise<string[]>;
  /** Comes before the read. Makes the slot and the publication fit the plan, unless it is a rehearsal. */
  follow(plan: LogPlan, mark: LogMark | null, rehearsal: boolean): Promise<Following>;
  /** Without `thorough` it asks only the log, and only if that has grown since the last look. */
  look(plan: LogPlan, mark: LogMark, thorough: boolean): Promise<Look>;
  advance(name: string, to: string): Promise<void>;
  /** Takes the tables out of the publication whose writers it would refuse, and returns their names. */
  protect(name: string): Promise<string[]>;
  /** Rowtrail's in this database, of any store. */
  slots(): Promise<SlotState[]>;
  /** Frees the WAL. The next run reads everything. */
  dropSlot(name: string): Promise<void>;
  /** Removes all that `follow` made. */
  drop(name: string): Promise<void>;
  /** Never throws. */
  close(): Promise<void>;
}
