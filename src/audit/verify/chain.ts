import { hash } from "node:crypto";
import { type Db, keysetBatches, noteDigest, unmerged } from "../../store/index.js";
import type { PipelineEvent } from "../events.js";
import { Finding, type Place } from "./finding.js";

export type ChainedEvent = PipelineEvent & {
  /** The data exactly as it was hashed. */
  text: string;
  noteSalt: Buffer | null;
  noteDigest: Buffer | null;
};

/** Where a walk along a pipeline's events has got to. */
export interface ChainEnd {
  position: number;
  /** The last event's hash, in hex; empty before the first. */
  hash: string;
}

/** What `rowtrail.append_event` computes, computed without the database. */
function eventHash(previous: string, event: ChainedEvent): string {
  const { position, pipelineId, runId, subject, type, at, text } = event;
  const parts = [
    previous,
    position,
    pipelineId,
    runId,
    subject,
    type,
    at.toJSON(),
    event.noteDigest?.toString("hex"),
    text,
  ];
  return hash("sha256", parts.map((part) => part ?? "").join("\n"));
}

export function placeOf(event: PipelineEvent): Place {
  const snapshot = event.type === "SnapshotSealed" ? event.data?.number : undefined;
  return { event: event.position, run: event.runId ?? undefined, snapshot };
}

/** Positions have no gaps. This is the first one in a range that no event has. */
export async function firstGap(db: Db, after: number, before: number): Promise<number | undefined> {
  const [gap] = await db<{ position: number }[]>`
    select position + 1 as position from (
      select ${after}::int8 as position
      union all select position from rowtrail.events where position > ${after} and position < ${before}) e
    where position + 1 < ${before} and not exists (select from rowtrail.events n where n.position = e.position + 1 ${unmerged(db, "nextEvent")})
    order by 1 limit 1`;
  return gap?.position;
}

async function brokenLink(db: Db, end: ChainEnd, event: ChainedEvent): Promise<Finding> {
  const gap = await firstGap(db, end.position, event.position);
  if (gap !== undefined) return new Finding(`Event ${gap} was removed`, { event: gap });
  const cause = "was altered, inserted or moved: its hash doesn't follow from its contents and the event before it";
  return new Finding(`Event ${event.position} (${event.type}) ${cause}`, placeOf(event));
}

function hasItsNote({ note, noteSalt, noteDigest: digest }: ChainedEvent): boolean {
  if (note === null || noteSalt === null) return note === null && noteSalt === null;
  return digest?.equals(noteDigest(noteSalt, note)) ?? false;
}

/** The pipeline's events after `end`, which moves along. Each is checked against its hash before it is given out. */
export async function* chainedEvents(db: Db, pipelineId: number, end: ChainEnd): AsyncGenerator<ChainedEvent> {
  const read = (_last: ChainedEvent | undefined, limit: number) => db<ChainedEvent[]>`
    select *, data::text as text from rowtrail.events e
    where pipeline_id = ${pipelineId} and position > ${end.hash === "" ? Number.MIN_SAFE_INTEGER : end.position}
    order by position limit ${limit}`;
  for await (const events of keysetBatches(read, 500, 500)) {
    for (const event of events) {
      const expected = eventHash(end.hash, event);
      if (expected !== event.hash.toString("hex")) throw await brokenLink(db, end, event);
      if (!hasItsNote(event)) {
        throw new Finding(`The note of event ${event.position} (${event.type}) was altered`, placeOf(event));
      }
      Object.assign(end, { position: event.position, hash: expected });
      yield event;
    }
  }
}
