// The parts of a session that tell what a write sets off through foreign keys.
import type { Table } from "./types.js";

/** The rows at one end of a foreign key. */
export interface End {
  /** The table, as `describe` takes it. */
  name: string;
  /** What to select them from. */
  from: string;
  /** The ids of the tables that store them: several, for partitions. Two ends may have some in common. */
  members: string[];
  /** Why this user can't see all of them, and what to do. */
  unreadable?: string;
  unlockable?: string;
}

export type Action = "cascade" | "reset" | "none";

export interface ForeignKey {
  id: string;
  child: End;
  parent: End;
  columns: { child: string; parent: string; resetOnDelete: boolean }[];
  onDelete: Action;
  onUpdate: Action;
}

/** Where a destination's writes land. */
export interface Storage {
  members: string[];
  /** They go through a view. */
  isView: boolean;
  /** The quoted name of the table under the view, if that is known. */
  base?: string;
  /** Why this user can't see the foreign keys to it, and what to do. */
  unseen?: string;
  /** The columns that those may refer to. */
  referable?: { name: string }[];
}

export interface References {
  storageOf(table: Table): Promise<Storage>;
  /** The foreign keys to any of these members that act on a delete or an update. `near` names a table in their database. */
  referencesTo(members: string[], near: string): Promise<ForeignKey[]>;
}
