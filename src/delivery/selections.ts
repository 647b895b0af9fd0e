// Whatever a person approves in a group must leave the destination's foreign keys satisfied.

import { counted, quote, RowtrailError } from "../base/index.js";
import { anyRowErased, describeKeyIn, layoutAt, openHistory } from "../history/index.js";
import { type Decision, decidableGroups } from "./decide.js";
import { type Dependent, follow, linkTables, orphansAmong } from "./dependencies.js";
import { readDestination } from "./destination-state.js";
import { eachTable, type Table, tableName } from "./each-table.js";
import { layoutOfGroup } from "./plans/entries.js";
import { type PlanGroup, type PlannedRun, type Selection, selectGroups, shownGroups } from "./plans/groups.js";
import { openTarget } from "./target.js";

const KEYS_NAMED = 5;

/** A table, and what a decision selects of it through a run. */
export interface Selecting extends Table {
  run?: PlannedRun;
  selection?: Selection;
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
 * The keys, by table, of the further changes that an approval needs. `open` gives a table's undelivered groups. It
 * throws if there are any, unless the approval is `withNeeded`.
 */
export async function neededKeys(
  tables: readonly Selecting[],
  { only: given, withNeeded, within: allowed }: Pick<Decision, "only" | "withNeeded" | "within">,
  open: (table: Selecting) => Promise<PlanGroup[]>,
): Promise<string[][]> {
  const plans = await eachTable(tables, async (table) => {
    const { run, selection } = table;
    const groups = await open(table);
    const decidable = run
      ? decidableGroups(await shownGroups(table.lease.db, run), { verdict: "APPROVED", only: selection })
      : [];
    const selected = selectGroups(decidable, selection ?? {});
    const whole = selection?.keys || selection?.column !== undefined ? [] : selected.map(({ id }) => id);
    const waiting = groups.filter(({ id, state }) => state !== "APPROVED" && !whole.includes(id));
    return { ...table, selected, waiting, approved: groups.filter(({ state }) => state === "APPROVED") };
  });
  const [first] = plans;
  if (!first) return [];
  const ids = plans.map(({ lease }) => lease.pipelineId);
  if (!plans.some(({ waiting }) => waiting.length > 0) && !(await anyRowErased(first.lease.db, ids))) return [];
  const opened = await eachTable(plans, async (plan) => {
    const { db, pipelineId, signal } = plan.lease;
    const [history, known] = await Promise.all([openHistory(db, pipelineId), readDestination(db, pipelineId)]);
    const [group] = [...plan.selected, ...plan.waiting];
    const layout = group?.restore ? layoutOfGroup(history, group) : layoutAt(history, history.newest.number);
    return { ...plan, history, target: await openTarget(plan.config, known, layout, signal) };
  });
  const linked = await linkTables(opened, first.lease.signal);
  const orphans = await orphansAmong(
    linked.map((table) => ({ table, groups: table.selected, filter: table.selection })),
  );
  if (orphans.length > 0) {
    const fault = `The destination's foreign keys would refuse ${listed(orphans.map(({ dependent }) => dependent))}, for referring to an erased row`;
    const advice = "Reject just those, with --table and --key, or erase that row again with --related.";
    throw new RowtrailError("NEEDS_MORE", `${fault}. ${advice}`);
  }
  const seeds = linked.flatMap((table) => [
    { table, groups: table.selected, filter: table.selection },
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
  if (rejected.length > 0 && given?.state !== "WITHHELD") {
    throw refusal(
      rejected,
      "Those were rejected. Approve them first, with --withheld (state: WITHHELD), or reject these too.",
    );
  }
  if (needed.length > 0 && !withNeeded) throw refusal(needed, "Add --with-needed (withNeeded) to approve those too.");
  return linked.map((table) => needed.filter((each) => each.table === table).map(({ entry }) => entry.key));
}
