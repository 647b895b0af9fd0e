import type { Column } from "../../rows/index.js";
import type { Side } from "./hidden.js";
import type { Table } from "./relations.js";
import { DatabaseError } from "./sessions.js";
import type { Session } from "./types.js";

/** A note on a source's columns for the next read: the rows of the table's children were left out. */
export type Noted = Column & { withoutHeirs?: boolean };

/** Throws if children have rows. Left out, those of a source are taken for deleted, and a destination's for missing. */
export async function refuseLostHeirs(session: Session, { sql }: Table, side: Side): Promise<void> {
  const [[hasRows] = []] = await session.run(
    `SELECT (SELECT count(*) FROM ${sql}) > (SELECT count(*) FROM ONLY ${sql})`,
  );
  if (hasRows !== "t") return;
  throw new DatabaseError(
    "BAD_CONFIG",
    "other tables inherit from it, and earlier runs may have synced their rows as its own. Say which you want in " +
      `${side}Config: query: SELECT * FROM ${sql} includes them, and query: SELECT * FROM ONLY ${sql} leaves them out.`,
  );
}
