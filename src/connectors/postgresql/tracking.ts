// A table's read for a reader that keeps cursors: several statements at one moment, and the method that finds the changes.

import { codeOf } from "../../base/index.js";
import type { Relation, Table } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Reading, Tracked, TrackRequest } from "../database/transfer.js";
import type { Changes, RawRows } from "../tracking.js";
import type { ReadFacts } from "../types.js";
import { haveAddresses, trailerOf } from "./addresses.js";
import type { Ask } from "./ask.js";
import { opening } from "./begin.js";
import type { Client } from "./client.js";
import { quote, spellings } from "./dialect.js";
import { startPosition } from "./position.js";
import { copied } from "./reading.js";
import { selectFrom } from "./select.js";
import { REWRITTEN_MEANWHILE, readStanding, type Standing, typesHaveMoved } from "./standing.js";
import { type OwnStyle, ownStyles } from "./styles.js";
import { changesSince, cursorOf, type Scan } from "./xmin.js";

/** What is known of the moment that a session sees. */
export interface Held {
  standing: Standing | string;
  styles: OwnStyle[];
  facts: ReadFacts;
}

// Rows come in the order stored, and ranges of pages are read as such, whatever the statistics say.
const STEERING = [
  "max_parallel_workers_per_gather = 0",
  "enable_tidscan = on",
  "enable_seqscan = off",
  "jit = off",
  "row_security = off",
].map((setting) => `SET LOCAL ${setting}`);

/** A server may keep a function from this user. That is no reason not to read the table. */
export async function orRefusal<T>(ask: Ask, work: () => Promise<T>, first: string[] = []): Promise<T | string> {
  await ask([...first, "SAVEPOINT tracking"].join("; "));
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof DatabaseError) || error.transient) throw error;
    await ask("ROLLBACK TO tracking");
    return `the server refused to tell what changed (SQLSTATE ${codeOf(error.cause)})`;
  }
}

const movedOn = () =>
  new DatabaseError("DATABASE_BUSY", "the table was replaced as the read began. Run again.", { transient: true });

/** For a table that is locked, in a transaction with one snapshot. */
export async function trackTable(client: Client, held: Held, table: Table, request: TrackRequest): Promise<Tracked> {
  const tracked = await byMethod(client, held, table, request);
  const { changes } = tracked.tracking;
  if (!changes || !table.columns.some(({ custom }) => custom)) return tracked;
  // A label that is renamed meanwhile would be new in the candidates, and old in the other rows.
  const candidates: Changes["candidates"] = async function* () {
    let any = false;
    for await (const batch of changes.candidates()) {
      any = true;
      yield batch;
    }
    if (any && (await typesHaveMoved(client.ask)))
      throw new DatabaseError("TYPE_CHANGED", "a type was altered during the read. Run again.");
  };
  return { ...tracked, tracking: { ...tracked.tracking, changes: { ...changes, candidates } } };
}

async function byMethod(client: Client, held: Held, given: Table, request: TrackRequest): Promise<Tracked> {
  const { ask } = client;
  const { standing, styles, facts } = held;
  if (typeof standing === "string") return { tracking: { reason: standing } };
  const table = standing.tables.get(given.sql);
  if (!table || table.reason === REWRITTEN_MEANWHILE) throw movedOn();
  if (table.reason) return { tracking: { reason: table.reason } };
  const { members } = table;

  // Attaching a partition waits for none of our locks, and would bring rows that the table didn't have.
  const relation: Relation = { ...given, only: members.length === 1 };
  const ours = members.length > 1 ? [`q.tableoid IN (${members.map(({ oid }) => oid)})`] : [];
  if (request.read === "log") {
    const { trackByLog } = await import("./log/track.js");
    const [within] = ours;
    const tracking = await trackByLog({ client, relation, within, styles }, standing, table, request.cursor);
    const all = copied(client, await selectFrom(ask, relation, within, styles));
    return { tracking, streamed: { ...all, rowsExpected: table.rows || undefined, facts: () => facts } };
  }
  if (!haveAddresses(members)) return { tracking: { reason: "the table has too many pages or partitions" } };
  const trailer = trailerOf(members);
  const select = (where: string[]) =>
    selectFrom(ask, relation, [...ours, ...where].join(" AND ") || undefined, styles, trailer.list);
  const all = copied(client, await select([]), trailer);
  async function* rows(where?: string): AsyncGenerator<RawRows> {
    yield* (where ? copied(client, await select([where]), trailer) : all).batches;
  }
  const scan: Scan = { ask, relation, standing, table, rows };
  const { cursor } = request;
  const changes = await orRefusal(ask, async () => (cursor ? changesSince(cursor, scan) : undefined), STEERING);
  return {
    tracking: {
      ...(typeof changes === "string" ? { reason: changes } : { changes }),
      addressed: true,
      cursor: async () => cursorOf(scan),
    },
    streamed: { ...all, rowsExpected: table.rows || undefined, facts: () => facts },
  };
}

const KINDS: Record<string, string> = { v: "a view", m: "a materialized view", f: "a foreign table" };

/** Locks the table and then takes a snapshot, since TRUNCATE empties a table for older ones too. Or says why it doesn't. */
async function pinTable(client: Client, name: string): Promise<{ sql: string; facts: ReadFacts } | string> {
  const [[schema, table, kind, mayLock, lockTimeout] = []] = await client.ask(
    `SELECT nspname, relname, relkind, has_table_privilege(c.oid, 'SELECT'), current_setting('lock_timeout')
     FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = coalesce(to_regclass($1), to_regclass($2))`,
    ...spellings(name),
  );
  if (!schema || !table || (kind !== "r" && kind !== "p")) return `the source is ${KINDS[kind ?? ""] ?? "no table"}`;
  if (mayLock !== "t") return "this user has SELECT on columns only, and not on the table";
  const sql = `${quote(schema)}.${quote(table)}`;
  const position = await startPosition(client.ask);
  await client.rollback();
  try {
    await client.begin(opening([sql], lockTimeout ?? "0"));
  } catch (error) {
    const code = codeOf(error instanceof Error ? error.cause : undefined);
    throw code === "42P01" || code === "3F000" ? movedOn() : error;
  }
  return { sql, facts: { position: await position() } };
}

/** For a pipeline's only table. */
export function tracking(client: Client): Required<Pick<Reading, "pin" | "track">> {
  const { ask } = client;
  let pinned: Awaited<ReturnType<typeof pinTable>> = "the table isn't held at one moment";
  return {
    async pin(name) {
      pinned = await pinTable(client, name);
    },
    async track(table, _relation, request) {
      if (typeof pinned === "string") return { tracking: { reason: pinned } };
      if (pinned.sql !== table.sql) throw movedOn();
      const standing = await orRefusal(ask, () => readStanding(ask, [table]));
      return trackTable(client, { standing, styles: await ownStyles(ask), facts: pinned.facts }, table, request);
    },
  };
}
