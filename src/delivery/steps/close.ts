// Ends a delivery of which any part may have arrived. From then on the log has it as a delivery of just that part, so
// nothing that reads deliveries needs to know how they were sent.

import type { IdSet } from "../../base/index.js";
import { sumChanges, totalChanges } from "../../rows/index.js";
import { append, only, type Transaction } from "../../store/index.js";
import { keepCopies } from "../copies/write.js";
import {
  aboutDelivery,
  delivered,
  deliveryNarrowed,
  deliveryStarted,
  intended,
  openIntents,
  rolledBack,
} from "../deliveries.js";
import { forgetDestination, NOT_CREATED, readDestination, saveWitness } from "../destination-state.js";
import { planEntries } from "../plans/entries.js";
import { groupsOfDelivery, type PlanGroup } from "../plans/groups.js";
import { splitOff } from "../plans/parts.js";
import type { Stepping } from "./look.js";
import { changesSent } from "./progress.js";

type Closing = Pick<Stepping, "config" | "history" | "intent" | "groups">;

/** Gives the picked entries groups of their own. */
async function split(
  tx: Transaction,
  { history, intent }: Closing,
  groups: readonly PlanGroup[],
  picks: (id: number) => boolean,
) {
  const parts = [];
  for (const group of groups) {
    const ids: number[] = [];
    for await (const entries of planEntries({ ...history, db: tx }, [group])) {
      for (const { id } of entries) if (picks(id)) ids.push(id);
    }
    parts.push({
      group,
      ids,
      count: ids.length,
      where: () => tx`e.group_id = ${group.id} and e.id = any(${ids}::int8[])`,
    });
  }
  const result = await splitOff(tx, { pipelineId: intent.pipelineId, runId: intent.runId }, parts);
  await append(tx, result.events);
  return { groups: result.groups, ids: parts.flatMap(({ ids }) => ids) };
}

/** Logs that the delivery's groups have arrived. A read since may have left a witness. */
export async function closeWhole(tx: Transaction, { intent }: Closing, groups: readonly PlanGroup[]): Promise<void> {
  const { witness, basis } = await readDestination(tx, intent.pipelineId);
  await saveWitness(tx, intent.pipelineId, witness, basis?.replace(NOT_CREATED, ""));
  await append(tx, await delivered(tx, intent, groups, []));
}

/**
 * The changes that haven't `arrived` stay planned. Those that are `doubted` get an intent of their own, which the next
 * run settles first, unless nobody can tell any more: then they are `abandoned`.
 */
export async function closePart(
  tx: Transaction,
  closing: Closing,
  { arrived, doubted, abandoned = false }: { arrived: IdSet; doubted?: IdSet; abandoned?: boolean },
): Promise<void> {
  const { config, intent, groups } = closing;
  const left = await split(tx, closing, groups, (id) => !arrived.has(id));
  const leftIds = left.groups.map(({ id }) => id);
  const kept = (await groupsOfDelivery(tx, intent.id)).filter(({ id }) => !leftIds.includes(id));
  const intentFor = (part: readonly PlanGroup[]) => intended(tx, config, intent, part);
  // What is in doubt may have cascaded.
  if (doubted?.size())
    await append(
      tx,
      await keepCopies(tx, { pipelineId: intent.pipelineId, runId: intent.runId }, { deliveryId: intent.id }),
    );
  if (kept.length === 0) await append(tx, await rolledBack(tx, intent, !abandoned));
  else if (totalChanges(sumChanges(kept)) === totalChanges(intent.stats)) await closeWhole(tx, closing, kept);
  else {
    await append(tx, [await deliveryNarrowed(tx, intent, await intentFor(kept), leftIds)]);
    await closeWhole(tx, { ...closing, intent: { ...intent, stats: sumChanges(kept) } }, kept);
  }
  await forgetDestination(tx, intent.pipelineId);

  const open = doubted && (await split(tx, closing, left.groups, (id) => doubted.has(id)));
  if (!open || open.ids.length === 0) return;
  const { subject: _subject, ...about } = aboutDelivery(intent);
  await append(tx, [await deliveryStarted(tx, about, await intentFor(open.groups))]);
  await append(tx, [changesSent(only(await openIntents(tx, [intent.pipelineId])), { sending: open.ids })]);
}
