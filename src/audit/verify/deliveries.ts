import { sumChanges, totalChanges } from "../../rows/index.js";
import type { PipelineEvent } from "../../store/index.js";
import { STATS, sameStats } from "./finding.js";
import type { Ledger } from "./ledger.js";
import { eventsOf, type RunRecord } from "./run-record.js";

type Recorded = RunRecord["deliveries"][number];
type Intent = Extract<PipelineEvent, { type: "DeliveryStarted" }>;

function documentFault(record: RunRecord, { documents, stats }: Recorded): string | undefined {
  const written = new Set(eventsOf(record, "DiffWritten").map(({ data }) => data.document));
  const whole = STATS.every((stat) => documents.reduce((sum, part) => sum + part.stats?.[stat], 0) === stats?.[stat]);
  if (whole && documents.length > 0 && !documents.some(({ uuid, pending }) => pending && written.has(uuid))) return;
  return "A diff document was altered, inserted or removed";
}

function intentFault(record: RunRecord, ledger: Ledger, intent: Intent, delivery: Recorded): string | undefined {
  const { stats, documents } = intent.data;
  const arrived = eventsOf(record, "Delivered").some(({ subject }) => subject === delivery.id);
  if (arrived !== (delivery.deliveredAt !== null)) {
    return "Whether a delivery arrived was altered, or the end of the log was removed";
  }
  if (!sameStats(delivery.stats, stats) || delivery.destination === null) return "A delivery was altered";
  if (delivery.documents.map(({ uuid }) => uuid).join() !== documents.join()) {
    return "A diff document was altered, inserted or removed";
  }
  const groups = record.groups.filter(({ deliveryId }) => deliveryId === delivery.id);
  if (groups.some(({ state }) => state !== (arrived ? "DELIVERED" : "APPROVED"))) {
    return "The state of changes in a delivery was altered";
  }
  const present = sumChanges(groups);
  if (STATS.some((stat) => present[stat] > stats[stat])) return "Changes were inserted into a delivery";
  const pruned = arrived && intent.at < ledger.prunedBefore;
  const missing = totalChanges(stats) - totalChanges(present);
  return pruned || missing <= ledger.erasuresSince(intent.position) ? undefined : "Delivered changes were removed";
}

/** Without a destination, the snapshot's own diff stands in for a delivery. */
function isOwnDiff(record: RunRecord, { destination, stats, snapshot }: Recorded): boolean {
  const sealed = eventsOf(record, "SnapshotSealed")[0]?.data;
  return destination === null && snapshot === sealed?.number && sameStats(stats, sealed.stats);
}

/** What about a run's deliveries doesn't agree with its events. */
export function deliveryFault(record: RunRecord, ledger: Ledger): string | undefined {
  const rolledBack = new Set(eventsOf(record, "DeliveryRolledBack").map(({ subject }) => subject));
  const intents = eventsOf(record, "DeliveryStarted").filter(({ subject }) => !rolledBack.has(subject));
  const known = (id: string | null) => record.deliveries.some((delivery) => delivery.id === id);
  if (!intents.every(({ subject }) => known(subject))) return "A delivery was removed";
  for (const delivery of record.deliveries) {
    const intent = intents.find(({ subject }) => subject === delivery.id);
    if (!intent && !isOwnDiff(record, delivery)) {
      return "No event started a delivery: it was altered or inserted, or the end of the log was removed";
    }
    const fault = (intent && intentFault(record, ledger, intent, delivery)) ?? documentFault(record, delivery);
    if (fault) return fault;
  }
  const astray = record.groups.some(({ state, deliveryId }) =>
    deliveryId === null ? state === "DELIVERED" : !intents.some(({ subject }) => subject === deliveryId),
  );
  return astray ? "Changes are marked as delivered, and no delivery had them" : undefined;
}
