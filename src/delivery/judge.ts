// The gate over all of a run's tables. Limits and guards are judged for each, and one that trips holds them all, since a
// broken source is rarely broken in one table. A rule holds single changes, and with them the changes that need them.

import { quote } from "../base/index.js";
import { anyRowErased } from "../history/index.js";
import { only } from "../store/index.js";
import { foreseeCascades } from "./cascades.js";
import { type Dependent, follow, type Linked, linkTables, orphansAmong } from "./dependencies.js";
import { eachTable, tableName } from "./each-table.js";
import { type Drafted, draftTable, type Gated, type GateInput, undecided, verdictOn } from "./gate.js";
import { HOLDS_GROUP } from "./group-reasons.js";
import type { Draft } from "./plans/drafts.js";
import type { PlanState } from "./tables.js";
import type { Target } from "./target.js";

const HOLDS_NAMED = 3;

export const NEEDS_HELD = "Approved changes need others that have been held since";

const inState = ({ groups }: Gated, ...states: PlanState[]) => groups.filter(({ state }) => states.includes(state));

type Judged = Linked & { gated: Gated };

/** Holds single changes, each for its reason. Returns false if one of them was approved by a person. */
async function holdEach(tables: readonly Judged[], changes: [Dependent, string][]): Promise<boolean> {
  const moves = new Map<string, { draft: Draft; groupId: number; reason: string; ids: number[] }>();
  for (const [{ table, entry }, reason] of changes) {
    const { draft } = only(tables.filter((each) => each === table)).gated.plan;
    if (!draft.groups.some(({ id }) => id === entry.groupId)) return false;
    const move = moves.get(entry.groupId + reason) ?? { draft, groupId: entry.groupId, reason, ids: [] };
    moves.set(entry.groupId + reason, move);
    move.ids.push(entry.id);
  }
  for (const { draft, groupId, reason, ids } of moves.values()) {
    await draft.regroup(groupId, ids, { state: "HELD", rule: null, reasons: [reason] });
  }
  return true;
}

const has = (verdicts: readonly Gated[], ...states: PlanState[]) =>
  verdicts.some((each) => inState(each, ...states).some(({ count }) => count > 0));

const among = (tables: readonly Judged[], ...states: PlanState[]) =>
  tables.map((table) => ({ table, groups: inState(table.gated, ...states) }));

const linked = (verdicts: readonly Gated[], signal: AbortSignal) =>
  linkTables(
    verdicts.map((gated) => ({ ...gated.input, gated })),
    signal,
  );

/** Holds what refers to an erased row, where that would fail every delivery. */
async function holdOrphans(verdicts: readonly Gated[], signal: AbortSignal): Promise<boolean> {
  const [first, ids] = [verdicts[0]?.input, verdicts.map(({ input }) => input.pipeline.id)];
  if (!first?.target.shape.mirror || !has(verdicts, "APPROVED") || !(await anyRowErased(first.lease.db, ids)))
    return true;
  const tables = await linked(verdicts, signal);
  const reasonFor = ({ config }: Target) =>
    `It refers to an erased row of ${quote(tableName(config))}. Reject it, or erase that row again with --related`;
  const orphans = await orphansAmong(among(tables, "APPROVED"));
  return holdEach(
    tables,
    orphans.map(({ dependent, parent }) => [dependent, reasonFor(parent)]),
  );
}

/** Holds what needs a held or withheld change. */
async function holdDependents(verdicts: readonly Gated[], signal: AbortSignal): Promise<boolean> {
  if (!verdicts[0]?.input.target.shape.mirror || !has(verdicts, "APPROVED") || !has(verdicts, "HELD", "WITHHELD"))
    return true;
  const tables = await linked(verdicts, signal);
  const reasonFor = ({ target }: Linked) =>
    `It needs a change to ${quote(tableName(target.config))} that is held or withheld`;
  const reached = await follow(among(tables, "HELD", "WITHHELD"), "gives", among(tables, "APPROVED"));
  return holdEach(
    tables,
    [...reached].map(([dependent, cause]) => [dependent, reasonFor(cause)]),
  );
}

/**
 * Plans each table's newest snapshot as a draft, and says what the policy makes of that. `vanished` names the tables that
 * are gone. Unless `approvalsStand`, what people approved earlier must be held again.
 */
export async function judge(inputs: readonly GateInput[], vanished: readonly string[], signal: AbortSignal) {
  const drafts = await eachTable(inputs, draftTable);
  // In a group, an exempt table's changes can still spare another's from cascading.
  const previewed = (each: Drafted) =>
    each.input.config.group ? [...each.plan.draft.groups, ...each.plan.carried] : undecided(each);
  const foreseen = drafts.some((each) => undecided(each).length > 0)
    ? await foreseeCascades(
        drafts.map((each) => ({ ...each.input, groups: previewed(each) })),
        signal,
      )
    : [];
  const cascades = drafts.map((each, at) => (undecided(each).length > 0 ? (foreseen[at] ?? []) : []));
  const alone = drafts.map((each, at) => verdictOn(each, cascades[at] ?? []));
  const holding = [
    ...vanished,
    ...alone.filter(({ tripped }) => tripped.length > 0).map(({ input }) => tableName(input.config)),
  ];
  const together = (more: string[] = []) =>
    drafts.map((each, at) => {
      const others = holding.filter((name) => name !== tableName(each.input.config)).slice(0, HOLDS_NAMED);
      return verdictOn(each, cascades[at] ?? [], [
        ...others.map((name) => `The table ${quote(name)}${HOLDS_GROUP}`),
        ...more,
      ]);
    });
  const approvalsStand = (await holdOrphans(together(), signal)) && (await holdDependents(together(), signal));
  return { verdicts: together(approvalsStand ? [] : [NEEDS_HELD]), approvalsStand };
}
