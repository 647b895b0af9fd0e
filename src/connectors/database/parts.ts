// A delivery writes a list of tables. Each that has rows to write is one of its parts.

import { counted } from "../../base/index.js";
import type { WriteShape } from "../types.js";
import { named } from "./columns.js";
import { openTally, type Tally } from "./keyless.js";
import type { ForeignKey, Storage } from "./references.js";
import type { Field } from "./relations.js";
import { openScope, type Scope } from "./scope.js";
import { DatabaseError, withSession } from "./sessions.js";
import type { TableSettings } from "./settings.js";
import { type Counts, DELETES, UPSERTS, type Work } from "./staging.js";
import { type Fitting, type Statements, statementsFor } from "./statements.js";
import type { Database, Session } from "./types.js";

/** One table of a delivery, or of a question about one. */
export interface Member {
  settings: TableSettings;
  shape: WriteShape;
}

/** A table whose rows are staged. */
export interface Part {
  work: Work;
  settings: TableSettings;
  counts: Counts;
  storage: Storage;
  scope?: Scope;
  tally?: Tally;
  statements(fitting?: Fitting): Statements;
}

export async function openPart(work: Work, counts: Counts, storage: Storage): Promise<Part> {
  const { session, dialect, settings, keys } = work;
  const part = { work, settings, counts, storage };
  if (work.copy) {
    const tally = await openTally(work, work.copy);
    return { ...part, tally, statements: tally.statements };
  }
  const keyNames = keys.map((field) => field.staged);
  for (const name of [UPSERTS, DELETES]) await session.prepareJoins?.(work.temporary(name), keyNames, false);
  const scope = settings.query === undefined ? undefined : await openScope(work, settings.query);
  return { ...part, scope, statements: (fitting) => statementsFor(dialect, work, scope?.condition, fitting) };
}

/** The foreign keys to any of these tables. */
export async function keysTo(parts: Pick<Part, "work" | "storage">[]): Promise<ForeignKey[]> {
  const old = parts.filter(({ work }) => !work.created);
  if (!old[0]) return [];
  const { work, storage } = old[0];
  const members = old.flatMap((part) => part.storage.members);
  return work.session.referencesTo(members, storage.base ?? work.table.sql);
}

/** The columns of a foreign key that an update of its child writes. */
export function referringFields({ columns }: ForeignKey, { work }: Part): Field[] {
  return work.updated.filter(({ column }) => !column.identity && columns.some(({ child }) => named([column], child)));
}

/** Does something for one table after another. An error says which table it was. */
export async function inTurn<T extends Pick<Member, "settings">>(
  tables: readonly T[],
  work: (table: T, at: number) => Promise<void>,
): Promise<void> {
  for (const [at, table] of tables.entries()) {
    await work(table, at).catch((error) => {
      if (error instanceof DatabaseError) error.table ??= table.settings.table;
      throw error;
    });
  }
}

export async function withTables<T>(
  database: Database,
  mode: "read" | "write",
  tables: readonly Pick<Member, "settings">[],
  signal: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const others = tables.length > 1 ? ` and ${counted(tables.length - 1, "other")}` : "";
  return withSession(database, mode, `${tables[0]?.settings.table}${others}`, signal, work);
}
