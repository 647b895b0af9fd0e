import { counted } from "../base/index.js";
import { type DeliveryEvents, documentWarnings } from "../delivery/index.js";
import type { Db, Logged } from "../store/index.js";

type Warning = Logged<Pick<DeliveryEvents, "DestinationChanged" | "ErasedRowsDeleted" | "Delivered">>;

/** What was amiss although a run went on. `shown` is given each text that may quote a row. Deliveries count `after` a position. */
export async function warningsOf(db: Db, runId: string, shown = (text: string) => text, after = 0): Promise<string[]> {
  const events = await db<Warning[]>`
    select type, data from rowtrail.events
    where run_id = ${runId} and type in ('DestinationChanged', 'ErasedRowsDeleted', 'Delivered')
      and (type <> 'Delivered' or position > ${after}) order by type, position`;
  return [
    ...events.flatMap(({ type, data }) =>
      type === "Delivered"
        ? (data.warnings ?? [])
        : type === "DestinationChanged"
          ? `The destination may have changed since the last run, so it was read again: ${data.sign}.`
          : `It also deleted ${counted(data.rows, "erased row")} in the destination.`,
    ),
    ...(await documentWarnings(db, runId)).map(shown),
  ];
}
