// The whole log: every module's events, and the one that an upgrade appends.

import { DELIVERY_PROJECTIONS, type DeliveryEvents, evolveDelivery } from "../delivery/index.js";
import { evolveHistory, HISTORY_PROJECTIONS, type HistoryEvents } from "../history/index.js";
import { evolveRuns, RUN_PROJECTIONS, type RunEvents } from "../runs/index.js";
import {
  type Db,
  type Effect,
  type EventFilter,
  type Evolve,
  type Logged,
  memberName,
  selectEvents,
  type Values,
} from "../store/index.js";

interface UpgradeEvents {
  /** The rows that a store of format 1 had, by table, as Postgres writes them in JSON. Its events don't give them. */
  Upgraded: { rows: Record<string, Values[]>; more: boolean };
}

export type EventData = HistoryEvents & DeliveryEvents & RunEvents & UpgradeEvents;
export type EventType = keyof EventData;
export type PipelineEvent = Logged<EventData>;

export const PROJECTIONS = [...HISTORY_PROJECTIONS, ...DELIVERY_PROJECTIONS, ...RUN_PROJECTIONS];

function revived([name, value]: [string, unknown]): [string, unknown] {
  if (typeof value === "string" && /_(at|since)$/.test(name)) return [memberName(name), new Date(value)];
  if (typeof value === "string" && /_(hmac|secret)$/.test(name))
    return [memberName(name), Buffer.from(value.slice(2), "hex")];
  return [memberName(name), value];
}

const EVOLVE: Evolve<EventData> = {
  ...evolveHistory,
  ...evolveDelivery,
  ...evolveRuns,
  Upgraded: ({ data }) =>
    PROJECTIONS.flatMap((projection) =>
      (data.rows[projection.table] ?? []).map((row): Effect => {
        const { [projection.owner]: _id, ...values } = Object.fromEntries(Object.entries(row).map(revived));
        const { key } = projection;
        return key
          ? { projection, action: "add", key: values[key], values }
          : { projection, action: "set", key: null, values };
      }),
    ),
};

export const EVENT_TYPES = Object.keys(EVOLVE) as EventType[];

export function evolve(event: PipelineEvent): Effect[] {
  return (EVOLVE[event.type] as (event: PipelineEvent) => Effect[])(event);
}

/** Oldest first. */
export function readEvents(db: Db, filter: EventFilter): Promise<PipelineEvent[]> {
  return selectEvents<PipelineEvent>(db, filter);
}
