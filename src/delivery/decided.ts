// Finds decisions, and the changes that each covered.

import { ofPipelines, unpackIds } from "../history/index.js";
import { totalChanges } from "../rows/index.js";
import { type Db, eventColumns, storableText } from "../store/index.js";
import type { DecisionEvent, GateVerdict } from "./events.js";
import type { PlanGroup } from "./plans/groups.js";

export interface DecisionFilter {
  id?: string;
  /** A person's name. */
  by?: string;
  /** False for the policy's alone. */
  byPerson?: boolean;
  verdict?: GateVerdict;
  since?: Date;
  until?: Date;
}

/** Newest first. `before` is a position. */
export async function findDecisions(
  db: Db,
  pipelineIds: readonly number[],
  { id, by, byPerson, verdict, since, until, before, limit }: DecisionFilter & { before?: number; limit: number },
): Promise<DecisionEvent[]> {
  return db<DecisionEvent[]>`
    select ${eventColumns(db)} from rowtrail.events
    where type = 'GateDecided' and ${ofPipelines(db, pipelineIds)}
      ${before === undefined ? db`` : db`and position < ${before}`} ${id === undefined ? db`` : db`and subject = ${id}`}
      ${since ? db`and at >= ${since}` : db``} ${until ? db`and at <= ${until}` : db``}
      ${by === undefined ? db`` : db`and data ->> 'decidedBy' = ${storableText(by)}`}
      ${byPerson === undefined ? db`` : db`and (data ->> 'decidedBy' is not null) = ${byPerson}`}
      ${verdict ? db`and data ->> 'verdict' = ${verdict}` : db``}
    order by position desc limit ${limit}`;
}

/** An event of 1.0.0 doesn't name its groups, but those that the upgrade found name their last decision. */
async function namedGroups(db: Db, { pipelineId, subject, data }: DecisionEvent): Promise<number[]> {
  if (data.covered) return [...data.covered.map(({ id }) => id), ...unpackIds(data.stillHeld)];
  const found = await db<{ id: number }[]>`
    select id from rowtrail.plan_groups where pipeline_id = ${pipelineId} and position = 0
      and (decision_id = ${subject} or earlier_decisions ->> 0 = ${subject}::text)`;
  return found.map(({ id }) => id);
}

/** The groups that now have the entries that a decision covered: those that it named, and their parts since. */
export async function coveredGroups(db: Db, decision: DecisionEvent): Promise<PlanGroup[]> {
  const covered = new Set(await namedGroups(db, decision));
  const relatives = await db<PlanGroup[]>`
    select * from rowtrail.plan_groups where pipeline_id = ${decision.pipelineId} and root_id = any(array(
      select root_id from rowtrail.plan_groups where id = any(${[...covered]}::int8[])))`;
  // A part has a higher id than the group that it was split from.
  for (const { id, parentId, position } of relatives.toSorted((a, b) => a.id - b.id)) {
    if (parentId !== null && covered.has(parentId) && position > decision.position) covered.add(id);
  }
  return relatives.filter(({ id, count }) => covered.has(id) && count > 0);
}

/** How many of a decision's changes its groups no longer have. */
export function countNoLongerKept({ data }: DecisionEvent, groups: readonly PlanGroup[]): number {
  return groups.reduce((left, { count }) => left - count, totalChanges(data.stats));
}
