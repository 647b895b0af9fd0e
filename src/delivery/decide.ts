import { randomUUID } from "node:crypto";
import { RowtrailError } from "../base/index.js";
import { afterDecision, type ColumnHold, columnsAfterRejection } from "../gate/index.js";
import { commentNote, historyEvent, openHistory, type Pipeline, readPipeline } from "../history/index.js";
import { sumChanges, totalChanges } from "../rows/index.js";
import { type About, type Db, type NewEvent, type Transaction, unindexed } from "../store/index.js";
import { baselineChange, readBaseline } from "./baseline.js";
import { decisionsOfRuns, distinctReasons, gateDecided, shownCascades } from "./decisions.js";
import { readDestination } from "./destination-state.js";
import type { RecordedSelection } from "./events.js";
import { countSelected } from "./plans/counts.js";
import { entryCondition } from "./plans/entries.js";
import {
  countIn,
  groupsOfRun,
  type PlanGroup,
  type PlannedRun,
  planStats,
  type Selection,
  selectGroups,
  shownGroups,
} from "./plans/groups.js";
import { type Part, splitOff } from "./plans/parts.js";
import { awaitsReshaping } from "./reshaping.js";

export interface Decision {
  verdict: "APPROVED" | "REJECTED";
  by: string;
  /** Without it: every change that the run still holds. With it, an approval also reaches withheld changes. */
  only?: Selection;
  /** In a group: also approve the changes that these need. */
  withNeeded?: boolean;
  /** The ids of the only tables that the person may decide on, or be told of. */
  within?: readonly number[];
  comment?: string;
}

function recorded({ keys, ...rest }: Selection): RecordedSelection {
  return { ...rest, keyCount: keys?.length };
}

export function nothingToDecide(runId: string, ownerId: string, { only }: Pick<Decision, "only">): RowtrailError {
  const what = only ? "The selection matches no change that the run holds." : "The run holds no changes.";
  const advice =
    ownerId === runId ? "Review its plan to see what is left." : `The newest plan is run ${ownerId}'s: review that.`;
  return new RowtrailError("NOTHING_TO_DECIDE", `${what} ${advice}`);
}

/** Those of a run's groups that a decision can reach. */
export function decidableGroups(
  shown: readonly PlanGroup[],
  { verdict, only }: Pick<Decision, "verdict" | "only">,
): PlanGroup[] {
  return shown.filter(
    ({ state }) => state === "HELD" || (verdict === "APPROVED" && only !== undefined && state === "WITHHELD"),
  );
}

/** Moves the changes that a decision covers into groups of their own. */
async function cover(tx: Transaction, about: About, run: PlannedRun, decision: Decision) {
  const selection = decision.only;
  const open = decidableGroups(await shownGroups(tx, run), decision);
  const parts: Part[] = [];
  for (const group of selectGroups(open, selection ?? {})) {
    const count = totalChanges(await countSelected(tx, run.pipelineId, [group], selection ?? {}));
    const where =
      () => tx`${selection?.keys ? unindexed(tx, "entriesByKey", "e.group_id") : tx`e.group_id`} = ${group.id}
      and ${entryCondition(tx, run.pipelineId, selection ?? {})}`;
    parts.push({ group, count, where });
  }
  return splitOff(tx, about, parts);
}

/** A whole decision also covers the column holds, if the run that it is made through showed them all. */
function showedColumnHolds(run: PlannedRun, owner: PlannedRun): boolean {
  const shown = ({ reason }: ColumnHold) => run.columnHolds.some((each) => each.reason === reason);
  return owner.restoredSnapshot === null && owner.columnHolds.every(shown);
}

async function refuseBeforeReshaping(db: Db, owner: PlannedRun): Promise<void> {
  const { id, pipelineId, columnHolds } = owner;
  if (!awaitsReshaping(await openHistory(db, pipelineId), owner, await readDestination(db, pipelineId))) return;
  const advice =
    columnHolds.length > 0
      ? `is held. Review run ${id}, and approve that.`
      : "was rejected. Sync again, and review that.";
  throw new RowtrailError(
    "NEEDS_MORE",
    `These changes can't be delivered without a renamed column or a new key, which ${advice}`,
  );
}

/**
 * The events of a person's decision, made through `run`, on changes that `owner` has now. There are none if it covers
 * nothing. Needs the pipeline's lock.
 */
export async function decideChanges(
  tx: Transaction,
  pipeline: Pipeline,
  { run, owner }: { run: PlannedRun; owner: PlannedRun },
  decision: Decision,
): Promise<{ events: NewEvent[]; stillHeld: boolean; approving: PlanGroup[] }> {
  const { verdict, only: selection, by } = decision;
  const approved = verdict === "APPROVED";
  const about = { pipelineId: pipeline.id, runId: owner.id };
  // Nothing can be delivered to a table that has vanished.
  const vanished = owner.columnHolds.some(({ table }) => table);
  const {
    groups: covered,
    rest,
    events,
  } = await (vanished ? splitOff(tx, about, []) : cover(tx, about, run, decision));
  const others = (await groupsOfRun(tx, owner.id))
    .filter(({ id }) => !covered.some((group) => group.id === id))
    .map((group) => ({ ...group, ...rest.find(({ id }) => id === group.id) }));
  const groups = [
    ...others,
    ...covered.map((group): PlanGroup => ({ ...group, state: approved ? verdict : "WITHHELD" })),
  ];
  // Deciding the last held change by selection leaves nothing that a column hold could still protect.
  // Nothing can be delivered without a rename or a new key, so any approval takes those along.
  const reshapes = owner.columnHolds.some((hold) => hold.reshapes);
  const whole = !selection || (covered.length > 0 && (countIn(groups, "HELD") === 0 || (approved && reshapes)));
  const releasesColumns = whole && showedColumnHolds(run, owner);
  const columnHolds = releasesColumns ? owner.columnHolds : [];
  const stillHeld = (!vanished && countIn(groups, "HELD") > 0) || owner.columnHolds.length > columnHolds.length;
  const approving = groups.filter(({ state }) => state === "APPROVED");
  if (covered.length + columnHolds.length === 0) return { events: [], stillHeld, approving };

  if (approved && !vanished && !(reshapes && releasesColumns)) await refuseBeforeReshaping(tx, owner);
  const note = await commentNote(tx, pipeline.id, decision.comment);
  events.push(
    gateDecided({ ...about, subject: randomUUID(), note }, covered, {
      verdict,
      decidedBy: by,
      reasons: distinctReasons([
        ...columnHolds.map(({ reason }) => reason),
        ...covered.flatMap(({ reasons }) => reasons),
      ]),
      planStats: planStats(groups),
      releasesColumns,
      cascades: approved ? shownCascades(await decisionsOfRuns(tx, [run.id])) : [],
      selection: selection && recorded(selection),
      through: owner.id === run.id ? undefined : run.id,
    }),
  );
  if (vanished && pipeline.groupId !== null) {
    events.push(historyEvent("LeftGroup", about, { name: (await readPipeline(tx, pipeline.groupId)).name }));
  }
  if (vanished || owner.restoredSnapshot !== null) return { events, stillHeld, approving };

  const baseline = await readBaseline(tx, pipeline.id);
  const { plannedSnapshot } = await readDestination(tx, pipeline.id);
  const sawSource = !stillHeld && owner.id === run.id && plannedSnapshot === pipeline.sealedSnapshot;
  const memory = afterDecision(baseline, {
    approved,
    deletes: sumChanges(covered).deletes > 0,
    columns: columnHolds.map(({ column, reshapes }) => reshapes ?? column),
    source: sawSource ? pipeline.sourceMarks : undefined,
  });
  const [known, planned] = [baseline.approvedColumns ?? [], baseline.plannedColumns ?? []];
  const accepted =
    approved && owner.id === run.id
      ? planned
      : columnsAfterRejection(
          known,
          planned,
          columnHolds.filter((hold) => !hold.reshapes),
        );
  const change = baselineChange(about, baseline, { ...memory, ...(releasesColumns && { approvedColumns: accepted }) });
  return { events: [...change, ...events], stillHeld, approving };
}
