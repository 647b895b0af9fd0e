// How far a delivery without a transaction has come, change by change. The log has it as ids of plan entries.

import { IdSet } from "../../base/index.js";
import { packIds, unpackIds } from "../../history/index.js";
import type { Db, NewEvent } from "../../store/index.js";
import { aboutDelivery, type Delivery } from "../deliveries.js";
import { type DeliveryEvents, deliveryEvent } from "../events.js";

export interface Progress {
  /** Some of each may have been sent. */
  sent: IdSet;
  /** The destination said that it has written them. */
  taken: IdSet;
  /** Nothing says whether they were written. */
  doubted: IdSet;
}

/** What is about to be sent, and what has become of earlier changes. An `untaken` one is in no doubt, and not whole. */
export type News = Record<"sending" | "taken" | "untaken", number[]>;

export const noProgress = (): Progress => ({ sent: new IdSet(), taken: new IdSet(), doubted: new IdSet() });

export function advance({ sent, taken, doubted }: Progress, news: Partial<News>): void {
  for (const id of news.untaken ?? []) doubted.delete(id);
  for (const id of news.taken ?? []) {
    doubted.delete(id);
    taken.add(id);
  }
  for (const id of news.sending ?? []) {
    sent.add(id);
    doubted.add(id);
  }
}

export function changesSent(intent: Delivery, { sending = [], taken = [], untaken = [] }: Partial<News>): NewEvent {
  const ids = { sending: packIds(sending), taken: packIds(taken), untaken: packIds(untaken) };
  return deliveryEvent("ChangesSent", aboutDelivery(intent), ids);
}

/** Undefined if the delivery has sent nothing in steps. */
export async function readProgress(db: Db, { id }: Delivery): Promise<Progress | undefined> {
  const events = await db<{ position: number; data: DeliveryEvents["ChangesSent"] }[]>`
    select position, data from rowtrail.events where subject = ${id} and type = 'ChangesSent'`;
  const progress = noProgress();
  for (const { data } of events.toSorted((a, b) => a.position - b.position)) {
    advance(progress, {
      sending: unpackIds(data.sending),
      taken: unpackIds(data.taken),
      untaken: unpackIds(data.untaken),
    });
  }
  return events.length > 0 ? progress : undefined;
}

export const idsIn = (set: IdSet): number[] => [...set.batches(10_000)].flat();
