import { allOf, RowtrailError } from "../../base/index.js";
import { type About, type NewEvent, only, type Transaction } from "../../store/index.js";
import { hasDelivered } from "../deliveries.js";
import type { FormedGroup } from "../events.js";
import { digestOfGroup } from "./digests.js";
import type { Draft } from "./drafts.js";
import { isPolicyApproved, type PlanGroup } from "./groups.js";
import { asFormed, retire, splitOff } from "./parts.js";

/** The last of a draft's writes are only reported as committed, so a crash of the store can take them back. */
async function requireWhole(tx: Transaction, pipelineId: number, draft: Draft): Promise<void> {
  const ids = draft.groups.map(({ id }) => id);
  const { entries, replaced } = only(
    await tx<{ entries: number; replaced: number }[]>`
      select (select count(*) from rowtrail.plan_entries where group_id = any(${ids}::int8[]))
          + coalesce((select last_id from rowtrail.implied_entries where pipeline_id = ${pipelineId} and group_id = any(${ids}::int8[])), 0) as entries,
        (select count(*) from rowtrail.replaced_entries where pipeline_id = ${pipelineId}) as replaced`,
  );
  const sum = (counts: Iterable<number>) => [...counts].reduce((total, count) => total + count, 0);
  if (entries === sum(draft.groups.map(({ count }) => count)) && replaced === sum(draft.replaced.values())) return;
  throw new RowtrailError("STORE_UNAVAILABLE", "The store lost part of a plan in a restart. Sync again.", {
    transient: true,
  });
}

/** Retires the open entries that a draft replaces. What only the policy approved is planned anew by each run, so it goes whole. */
async function retireReplaced(
  tx: Transaction,
  about: About,
  draft: Draft,
  open: readonly PlanGroup[],
): Promise<NewEvent[]> {
  const parts = open.map((group) => ({
    group,
    count: draft.replaced.get(group.id) ?? 0,
    where: () => tx`e.group_id = ${group.id} and e.id = any(array(
      select entry_id from rowtrail.replaced_entries where pipeline_id = ${about.pipelineId} and group_id = ${group.id}))`,
  }));
  const { groups, events } = await splitOff(tx, about, parts);
  await tx`delete from rowtrail.replaced_entries where pipeline_id = ${about.pipelineId}`;
  // What a delivery left behind is all that tells how the destination differed from its snapshot.
  const approved = groups.filter(isPolicyApproved);
  const partial = await allOf(approved.map(({ runId }) => hasDelivered(tx, runId)));
  const forgotten = approved.filter((_, at) => !partial[at]);
  return [...events, ...(await retire(tx, about, groups, forgotten))];
}

/** Ends a draft. `judged` are its groups as the plan will have them. Gives them as formed, and the events to go before. */
export async function finishDraft(
  tx: Transaction,
  about: About & { runId: string },
  draft: Draft,
  { judged, open }: { judged: readonly PlanGroup[]; open: readonly PlanGroup[] },
): Promise<{ groups: FormedGroup[]; events: NewEvent[] }> {
  if (draft.groups.length + draft.replaced.size === 0) return { groups: [], events: [] };
  await requireWhole(tx, about.pipelineId, draft);
  await tx`delete from rowtrail.draft_groups where pipeline_id = ${about.pipelineId}`;
  const groups: FormedGroup[] = [];
  for (const group of judged.filter(({ count }) => count > 0)) {
    const digest = draft.digests.get(group.id)?.finish() ?? (await digestOfGroup(tx, group.id));
    groups.push(asFormed({ ...group, runId: about.runId, ...digest }));
  }
  return { groups, events: draft.replaced.size > 0 ? await retireReplaced(tx, about, draft, open) : [] };
}
