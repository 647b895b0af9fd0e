import { hash, randomBytes } from "node:crypto";
import { lockLog } from "./locks.js";
import { type Effect, writeEffects } from "./projections.js";
import type { Db, Transaction } from "./sql.js";
import { only } from "./store.js";

/** NOTIFY on this channel only says that there is something to read. */
export const EVENTS_CHANNEL = "rowtrail_events";

export const SALT_BYTES = 16;

/** Part of the stored format. */
export function noteDigest(salt: Buffer, note: string): Buffer {
  return hash("sha256", `${salt.toString("hex")}\n${note}`, "buffer");
}

/** Postgres's text can hold neither U+0000 nor half a surrogate pair. */
export function storableText(text: string): string {
  return Buffer.from(text.replaceAll("\0", "\\u0000")).toString();
}

/** An event as the log has it. `Data` says what each type holds: never a key or a value, which couldn't be erased. */
export type Logged<Data> = {
  [Type in keyof Data]: {
    position: number;
    pipelineId: number;
    runId: string | null;
    /** The id of the decision or delivery that it is about. */
    subject: string | null;
    type: Type;
    at: Date;
    data: Data[Type];
    note: string | null;
    hash: Buffer;
  };
}[keyof Data];

/** For each type of event, its effects on its module's projections. They follow from the event alone. */
export type Evolve<Data> = { [Type in keyof Data]: (event: Logged<Pick<Data, Type>>) => Effect[] };

/** An error text, comment or reason, cleaned of what mustn't be stored. */
export interface Note {
  cleaned: string;
}

/** Whose event it is. A run's id makes it that run's. */
export interface About {
  pipelineId: number;
  runId?: string;
  subject?: string;
  note?: Note;
}

/** An event that is ready for `append`. */
export interface NewEvent extends About {
  type: string;
  json: string;
  effects(stored: Pick<Logged<{ any: unknown }>, "position" | "at">): Effect[];
}

/** Gives the function with which a module makes its events. */
export function eventMaker<Data>(evolve: Evolve<Data>) {
  return <Type extends keyof Data & string>(type: Type, about: About, data: Data[Type]): NewEvent => {
    const { pipelineId, runId, subject, note } = about;
    const json = JSON.stringify(data);
    // The step gets the data as it is stored, just as in a replay.
    const event = { pipelineId, runId: runId ?? null, subject: subject ?? null, type, data: JSON.parse(json) };
    const effects: NewEvent["effects"] = (stored) => evolve[type]({ ...event, ...stored } as Logged<Pick<Data, Type>>);
    return { pipelineId, runId, subject, note, type, json, effects };
  };
}

/** Chains events, and writes their effects. It takes the one lock that all appends share, so do slow work first. */
export async function append(tx: Transaction, events: readonly NewEvent[]): Promise<void> {
  if (events.length === 0) return;
  const locking = lockLog(tx, ...new Set(events.map(({ pipelineId }) => pipelineId)));
  const appending = events.map(async ({ pipelineId, runId, subject, type, json, note, effects }) => {
    const [text, salt] = note ? [storableText(note.cleaned), randomBytes(SALT_BYTES)] : [null, null];
    const stored = await tx<{ position: number; at: Date }[]>`
      select _position as position, _at as at from rowtrail.append_event(${pipelineId}, ${runId ?? null}, ${subject ?? null}, ${type}, ${json},
        ${text}, ${salt}, ${salt && noteDigest(salt, text)})`.execute();
    return effects(only(stored)).map((effect) => [pipelineId, effect] as const);
  });
  const [effects] = await Promise.all([Promise.all(appending), locking]);
  await writeEffects(tx, effects.flat());
}

export const eventColumns = (db: Db) => db`position, pipeline_id, run_id, subject, type, at, data, note, hash`;

export interface EventFilter {
  pipelineId?: number;
  types?: readonly string[];
  after: number;
  /** Stop at this position. */
  through?: number;
  limit: number;
}

/** Oldest first. */
export async function selectEvents<Event extends object>(db: Db, filter: EventFilter): Promise<Event[]> {
  const { pipelineId, types, after, through, limit } = filter;
  return db<Event[]>`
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

/** The next id of a table whose rows events make. */
export async function nextId(db: Db, table: string): Promise<number> {
  return only(await nextIds(db, table, "id", 1));
}

/** Lets this transaction do what the triggers otherwise refuse. It must append an event that says what it did. */
export async function allowRemoval(tx: Transaction): Promise<void> {
  await tx`select set_config('rowtrail.removing', 'on', true)`;
}

/** For an erasure, whose event lists them. */
export async function blankNotes(tx: Transaction, positions: readonly number[]): Promise<void> {
  await allowRemoval(tx);
  await tx`update rowtrail.events set note = null, note_salt = null where position = any(${positions}::int8[])`;
}

export async function nextIds(db: Db, table: string, column: string, count: number): Promise<number[]> {
  const rows = await db<{ id: number }[]>`
    select nextval(${`rowtrail.${table}_${column}_seq`}::text::regclass) as id from generate_series(1, ${count}::int)`;
  return rows.map(({ id }) => id);
}
