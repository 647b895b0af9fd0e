import { counted } from "../base/index.js";
import type { Db, EventData } from "../store/index.js";

/** Why a run read a destination that it should have known. */
export async function destinationWarnings(db: Db, runId: string): Promise<string[]> {
  const events = await db<{ data: EventData["DestinationChanged"] }[]>`
    select data from rowtrail.events where run_id = ${runId} and type = 'DestinationChanged' order by position`;
  return events.map(
    ({ data }) => `The destination may have changed since the last run, so it was read again: ${data.sign}.`,
  );
}

/** What a run deleted that its plan couldn't show. */
export async function erasureWarnings(db: Db, runId: string): Promise<string[]> {
  const events = await db<{ data: EventData["ErasedRowsDeleted"] }[]>`
    select data from rowtrail.events where run_id = ${runId} and type = 'ErasedRowsDeleted' order by position`;
  return events.map(({ data }) => `It also deleted ${counted(data.rows, "erased row")} in the destination.`);
}
