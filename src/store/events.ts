import { randomBytes } from "node:crypto";
import { hidePasswords, redact } from "../base/index.js";
import { noteDigest, SALT_BYTES, withoutErasedKeys } from "../history/index.js";
import type { DecisionEvent, EventType, NewEvent, PipelineEvent } from "./event-types.js";
import { type Db, only, type Transaction } from "./store.js";

/** NOTIFY on this channel only says that there is something to read. */
export const EVENTS_CHANNEL = "rowtrail_events";

/** Postgres's text can hold neither U+0000 nor half a surrogate pair. */
export function storableText(text: string): string {
  return Buffer.from(text.replaceAll("\0", "\\u0000")).toString();
}

/** An index and queries look into decisions, for which Postgres reads each string as text. Reasons name columns. */
function dataText({ type, data }: NewEvent): string {
  if (type !== "GateDecided") return JSON.stringify(data);
  return JSON.stringify(data, (_name, value) => (typeof value === "string" ? storableText(value) : value));
}

/** Their notes are errors. Any other note is a person's own text. */
const NOTES_AN_ERROR: EventType[] = ["RunRequeued", "RunFinished", "DiffDeferred"];

async function saltedNote(tx: Transaction, pipelineId: number, { type, note }: NewEvent) {
  if (note === undefined) return undefined;
  const text = NOTES_AN_ERROR.includes(type) ? redact(note) : hidePasswords(note);
  return { text: storableText(await withoutErasedKeys(tx, pipelineId, text)), salt: randomBytes(SALT_BYTES) };
}

/** Must be the last thing that a transaction does: it takes the one lock that all appends share. */
export async function appendEvents(tx: Transaction, pipelineId: number, events: readonly NewEvent[]): Promise<void> {
  const notes = await Promise.all(events.map((event) => saltedNote(tx, pipelineId, event)));
  await Promise.all(
    events.map((event, at) => {
      const { type, runId, subject } = event;
      const salted = notes[at];
      return tx`select rowtrail.append_event(
        ${pipelineId}, ${runId ?? null}, ${subject ?? null}, ${type}, ${dataText(event)},
        ${salted?.text ?? null}, ${salted?.salt ?? null}, ${salted ? noteDigest(salted.salt, salted.text) : null})`;
    }),
  );
}

const eventColumns = (db: Db) => db`position, pipeline_id, run_id, subject, type, at, data, note, hash`;

export interface EventFilter {
  pipelineId?: number;
  types?: EventType[];
  after: number;
  /** Stop at this position. */
  through?: number;
  limit: number;
}

/** Oldest first. */
export async function readEvents(db: Db, filter: EventFilter): Promise<PipelineEvent[]> {
  const { pipelineId, types, after, through, limit } = filter;
  return db<PipelineEvent[]>`
    select ${eventColumns(db)} from rowtrail.events
    where position > ${after}
      ${through === undefined ? db`` : db`and position <= ${through}`}
      ${pipelineId === undefined ? db`` : db`and pipeline_id = ${pipelineId}`}
      ${types ? db`and type = any(${types}::text[])` : db``}
    order by position limit ${limit}`;
}

export async function newestPosition(db: Db): Promise<number> {
  return only(await db<{ position: number }[]>`select coalesce(max(position), 0) as position from rowtrail.events`)
    .position;
}

export async function decisionsById(db: Db, ids: readonly string[]): Promise<DecisionEvent[]> {
  return db<DecisionEvent[]>`
    select ${eventColumns(db)} from rowtrail.events where subject = any(${ids}::uuid[]) and type = 'GateDecided'`;
}

/** Oldest first. A decision belongs to the run that held the changes, and to the one that it was made through. */
export async function decisionsOfRuns(db: Db, runIds: readonly string[]): Promise<DecisionEvent[]> {
  return db<DecisionEvent[]>`
    select ${eventColumns(db)} from rowtrail.events
    where type = 'GateDecided' and run_id = any(${runIds}::uuid[])
    union all
    select ${eventColumns(db)} from rowtrail.events
    where type = 'GateDecided' and data ->> 'through' = any(${runIds}::text[])
    order by position`;
}

/** A pipeline's decisions, newest first. `before` is a position. */
export async function recentDecisions(
  db: Db,
  pipelineId: number,
  { before, limit }: { before?: number; limit: number },
): Promise<DecisionEvent[]> {
  return db<DecisionEvent[]>`
    select ${eventColumns(db)} from rowtrail.events
    where pipeline_id = ${pipelineId} and type = 'GateDecided'
      ${before === undefined ? db`` : db`and position < ${before}`}
    order by position desc limit ${limit}`;
}
