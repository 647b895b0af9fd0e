// Whatever a person approves in a group must leave the destination's foreign keys satisfied.

import { counted, quote, RowtrailError } from "../base/index.js";
import { hasApproved } from "../gate/index.js";
import { anyRowErased, describeKeyIn, layoutAt, openHistory } from "../history/index.js";
import { type Dependent, follow, linkTables, orphansAmong } from "./dependencies.js";
import { readDestination } from "./destination-state.js";
import { eachTable, type Table, tableName } from "./each-table.js";
import { layoutOfGroup } from "./plans/entries.js";
import type { PlanGroup, PlannedRun } from "./plans/groups.js";
import { groupsOfRun, picksEntries } from "./plans/groups.js";
import { changedAfter, type Decidable, type Decision, personOf, releasing, selectedGroups } from "./scope.js";
import { openTarget } from "./target.js";

const KEYS_NAMED = 5;

/** A table, its plan, and the run that a decision is made through there, if it is. */
export interface Selecting extends Table {
  run?: PlannedRun;
  plan?: Omit<Decidable, "run">;
}

function listed(needed: readonly Dependent[]): string {
  const lists = [...new Set(needed.map(({ table }) => table))].map((table) => {
    const keys = needed.filter((each) => each.table === table).map(({ entry }) => entry.key);
    const named = keys.slice(0, KEYS_NAMED).map((key) => describeKeyIn(table.target.layout, key));
    const more = keys.length > KEYS_NAMED ? ", …" : "";
    return `${counted(keys.length, "change")} to ${quote(tableName(table.target.config))} (${named.join("; ")}${more})`;
  });
  return lists.join(" and ");
}

const refusal = (needed: readonly Dependent[], advice: string) =>
  new RowtrailError("NEEDS_MORE", `These changes can't be delivered without ${listed(needed)}. ${advice}`);

/**
 * The keys, by table, of the further changes that an approval needs. It throws if the person has yet to approve any of
 * them, unless the approval is `withNeeded`. It is `deferred` if something that it would release needs a change that
 * would still lack approvals.
 */
export async function neededKeys(
  tables: readonly Selecting[],
  decision: Decision,
): Promise<{ keys: string[][]; deferred: boolean }> {
  const { only: selection, withNeeded, within: allowed, shown } = decision;
  const person = personOf(decision);
  const plans = await eachTable(tables, async (table) => {
    const { run, plan, lease } = table;
    const groups = plan ? await groupsOfRun(lease.db, plan.owner.id) : [];
    const selected = run ? await selectedGroups(lease.db, run, decision) : [];
    const whole = picksEntries(selection) ? [] : selected.map(({ id }) => id);
    const undecided = groups.filter(({ state }) => state === "HELD" || state === "WITHHELD");
    const releases = plan && releasing(plan, person);
    const isReady = ({ approvals }: PlanGroup) => releases?.(approvals) === true;
    return {
      ...table,
      selected,
      waiting: undecided.filter(({ id }) => !whole.includes(id)),
      approved: groups.filter(({ state }) => state === "APPROVED"),
      ready: undecided.filter(isReady),
      short: undecided.filter((group) => !isReady(group)),
    };
  });
  const [first] = plans;
  const any = (which: "waiting" | "ready" | "short") => plans.some((plan) => plan[which].length > 0);
  const mixed = any("ready") && any("short");
  const ids = plans.map(({ lease }) => lease.pipelineId);
  if (!first || (!any("waiting") && !mixed && !(await anyRowErased(first.lease.db, ids))))
    return { keys: [], deferred: false };
  const opened = await eachTable(plans, async (plan) => {
    const { db, pipelineId, signal } = plan.lease;
    const [history, known] = await Promise.all([openHistory(db, pipelineId), readDestination(db, pipelineId)]);
    const [group] = [...plan.selected, ...plan.waiting];
    const layout = group?.restore ? layoutOfGroup(history, group) : layoutAt(history, history.newest.number);
    return { ...plan, history, target: await openTarget(plan.config, known, layout, signal) };
  });
  const linked = await linkTables(opened, first.lease.signal);
  const orphans = await orphansAmong(linked.map((table) => ({ table, groups: table.selected, filter: selection })));
  if (orphans.length > 0) {
    const fault = `The destination's foreign keys would refuse ${listed(orphans.map(({ dependent }) => dependent))}, for referring to an erased row`;
    const advice = "Reject just those, with --table and --key, or erase that row again with --related.";
    throw new RowtrailError("NEEDS_MORE", `${fault}. ${advice}`);
  }
  const seeds = linked.flatMap((table) => [
    { table, groups: table.selected, filter: selection },
    { table, groups: table.approved },
  ]);
  const needed = [
    ...(
      await follow(
        seeds,
        "needs",
        linked.map((table) => ({ table, groups: table.waiting })),
      )
    ).keys(),
  ];
  if (allowed && needed.some(({ table }) => !allowed.includes(table.history.pipelineId))) {
    throw new RowtrailError(
      "NEEDS_MORE",
      "These changes can't be delivered without changes to other tables of the group. Ask someone whose token covers the group.",
    );
  }
  const withheld = new Set(
    plans.flatMap(({ waiting }) => waiting.filter(({ state }) => state === "WITHHELD").map(({ id }) => id)),
  );
  const rejected = needed.filter(({ entry }) => withheld.has(entry.groupId));
  if (rejected.length > 0 && selection?.state !== "WITHHELD") {
    throw refusal(
      rejected,
      "Those were rejected. Approve them first, with --withheld (state: WITHHELD), or reject these too.",
    );
  }
  const waiting = new Map(plans.flatMap((plan) => plan.waiting.map((group) => [group.id, group])));
  const missing = needed.filter(({ entry }) => !hasApproved(waiting.get(entry.groupId)?.approvals ?? [], person));
  if (missing.length > 0 && !withNeeded) throw refusal(missing, "Add --with-needed (withNeeded) to approve those too.");
  const changed = shown && (await changedAfter(first.lease.db, [...waiting.values()], shown.position));
  const unseen = needed.filter(({ entry }) => changed?.has(entry.groupId));
  if (unseen.length > 0) throw refusal(unseen, "Those have changed since you were shown this. Review it again.");

  const keys = linked.map((table) => needed.filter((each) => each.table === table).map(({ entry }) => entry.key));
  const going = linked.flatMap((table, at) => [
    {
      table,
      groups: table.selected.filter(({ id }) => table.ready.some((group) => group.id === id)),
      filter: selection,
    },
    { table, groups: table.ready, filter: { keys: keys[at] } },
    { table, groups: table.approved },
  ]);
  const short = linked.map((table) => ({ table, groups: table.short }));
  return { keys, deferred: mixed && (await follow(going, "needs", short)).size > 0 };
}
