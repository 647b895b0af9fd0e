import { counted, quote, RowtrailError } from "../base/index.js";
import { isGroup, type PipelineConfig, refuseMissing } from "../config/index.js";
import { sharingConnections } from "../connectors/index.js";
import {
  type Decision,
  decideChanges,
  groupsOfRun,
  neededKeys,
  nothingToDecide,
  readDestination,
  refuseRestoredKeys,
  refuseRestoredTables,
  requirePlannedDestination,
  type Selection,
  type Table,
} from "../delivery/index.js";
import { concealing, membersOf, readPipeline } from "../history/index.js";
import {
  append,
  type Db,
  type Lease,
  lockLog,
  type NewEvent,
  type Store,
  stoppedBy,
  type Transaction,
  withLease,
} from "../store/index.js";
import { type AttemptOptions, attemptRun } from "./attempt.js";
import { isPresent, tablesOf } from "./members.js";
import { pendingRestore, type Run, readRun, tableRuns, wholeRun } from "./runs.js";
import { refuseDuringRestore, runFinished, runReopened } from "./transitions.js";

const MAX_COMMENT_LENGTH = 10_000;

/** A table's part in a decision: the run that it is made through, and what is selected there. */
interface Deciding {
  run: Run;
  selection: Selection | undefined;
}

/** Appends a decision on one table, if it covers anything there. Returns the run that had the changes. */
async function decideTable(
  tx: Transaction,
  config: PipelineConfig | undefined,
  { run: through, selection }: Deciding,
  decision: Decision,
) {
  const pipeline = await readPipeline(tx, through.pipelineId);
  const [run, known] = await Promise.all([readRun(tx, through.id), readDestination(tx, pipeline.id)]);
  const isRestore = run.restoredSnapshot !== null;
  const owner = run.gateOrder === null || known.gatedRun === null ? run : await readRun(tx, known.gatedRun);
  const decidable = isRestore
    ? (await pendingRestore(tx, pipeline.groupId ?? pipeline.id)) === (run.parentId ?? run.id)
    : run.gateOrder !== null;
  const decided = decidable
    ? await decideChanges(tx, pipeline, { run, owner }, { ...decision, only: selection })
    : undefined;
  if (!decided?.events.length) return { owner, decided: false };
  const { events, stillHeld, approving } = decided;
  if (decision.verdict === "APPROVED") {
    if (pipeline.groupId !== null && owner.parentId === null) {
      throw new RowtrailError(
        "DESTINATION_CHANGED",
        "The pipeline has joined a group since this was planned. Sync the group, and review that.",
      );
    }
    const isLetGo = owner.columnHolds.some(({ table }) => table);
    if (!isLetGo && pipeline.groupId !== null && pipeline.definition === null) {
      throw new RowtrailError(
        "DESTINATION_CHANGED",
        `The table of ${quote(pipeline.name)} has vanished since this was planned. Sync the group, and review that.`,
      );
    }
    if (!isLetGo) requirePlannedDestination(config, known, owner);
    if (!isRestore) await refuseDuringRestore(tx, pipeline.groupId ?? pipeline.id);
    if (!isRestore) await refuseRestoredKeys(tx, owner, approving);
  } else if (!stillHeld && owner.status === "HELD") events.push(await runFinished(tx, owner, { status: "REJECTED" }));
  await append(tx, events);
  return { owner, decided: true };
}

/** What follows for the whole run: an approval sets it going again, and rejecting the last that it holds ends it. */
async function afterDeciding(tx: Transaction, whole: Run, { verdict, by }: Decision): Promise<NewEvent[]> {
  const tables = (await tableRuns(tx, whole.id)).filter(
    ({ status, stats }) => status !== "SUPERSEDED" && stats !== null,
  );
  if (verdict === "APPROVED" && whole.restoredSnapshot === null) await refuseRestoredTables(tx, tables);
  if (verdict === "APPROVED") return [...tables, whole].map((run) => runReopened(run, by));
  const ended = tables.length > 0 && whole.status === "HELD" && !tables.some(({ status }) => status === "HELD");
  return ended ? [await runFinished(tx, whole, { status: "REJECTED" })] : [];
}

/** The tables that a decision is on. An approval in a group also gets, or is refused for, the changes that it needs. */
async function partsOf(lease: Lease, config: PipelineConfig | undefined, run: Run, decision: Decision) {
  const { db } = lease;
  const { only: selection } = decision;
  const members = new Set((await membersOf(db, lease.ownerId)).map(({ id }) => id));
  const runs =
    members.size > 0 && run.pipelineId === lease.ownerId
      ? (await tableRuns(db, run.id)).filter(({ pipelineId }) => members.has(pipelineId))
      : [run];
  if (selection?.keys && runs[0] !== run) {
    throw new RowtrailError(
      "BAD_KEY",
      "A key belongs to one table. Give the id of that table's run, which its review shows.",
    );
  }
  const tables = config ? await tablesOf(lease, config) : [];
  const configOf = ({ pipelineId }: Run) => tables.find(({ pipeline }) => pipeline.id === pipelineId)?.config;
  const parts = runs.map((each) => ({ run: each, selection, config: configOf(each) }));
  if (decision.verdict !== "APPROVED" || !config || !isGroup(config)) return parts;

  const restoring = run.restoredSnapshot === null ? undefined : await tableRuns(db, run.parentId ?? run.id);
  const present = tables
    .filter(isPresent)
    .map((table) => ({ ...table, selection, run: runs.find(({ pipelineId }) => pipelineId === table.pipeline.id) }));
  const ownerId = async (id: number) =>
    restoring ? restoring.find(({ pipelineId }) => pipelineId === id)?.id : (await readDestination(db, id)).gatedRun;
  const open = async ({ lease: { pipelineId } }: Table) => {
    const id = await ownerId(pipelineId);
    return id ? (await groupsOfRun(db, id)).filter(({ state }) => state !== "DELIVERED") : [];
  };
  for (const [at, keys] of (await neededKeys(present, decision, open)).entries()) {
    const table = present[at];
    const id = table && keys.length > 0 && (await ownerId(table.pipeline.id));
    if (id) parts.push({ run: await readRun(db, id), selection: { keys }, config: table.config });
  }
  return parts;
}

/**
 * Approves or rejects what a run holds, and delivers an approval before it returns. It waits its turn behind a running
 * sync. Returns the run that had the changes, which is a later one if this one was superseded.
 * For a table of a group, `config` is the group's.
 */
export async function decide(
  store: Store,
  config: PipelineConfig | undefined,
  run: Pick<Run, "id" | "pipelineId">,
  decision: Decision & AttemptOptions,
): Promise<Run> {
  if ((decision.comment?.length ?? 0) > MAX_COMMENT_LENGTH) {
    throw new RowtrailError("COMMENT_TOO_LONG", `Shorten the comment to ${counted(MAX_COMMENT_LENGTH, "character")}.`);
  }
  if (config && decision.verdict === "APPROVED") refuseMissing(config);
  return withLease(store, run.pipelineId, { ...decision, urgent: true }, async (own) => {
    const { db, ownerId } = own;
    const lease = { ...own, pipelineId: ownerId };
    const through = await readRun(db, run.id);
    const parts = await concealingIf(db, config, () =>
      sharingConnections(() => partsOf(stoppedBy(lease, decision.signal), config, through, decision)),
    );
    const { owner, whole } = await lease.write(async (tx) => {
      await lockLog(tx, ownerId);
      const results = [];
      for (const part of parts) results.push(await decideTable(tx, part.config, part, decision));
      const { owner, decided } = results.find((each) => each.decided) ??
        results[0] ?? { owner: through, decided: false };
      const whole = await wholeRun(tx, await readRun(tx, owner.id));
      const shown = through.pipelineId === whole.pipelineId ? whole : owner;
      if (!decided) throw nothingToDecide(through.id, shown.id, decision);
      await append(tx, await afterDeciding(tx, whole, decision));
      return { owner: shown, whole };
    });
    if (decision.verdict === "APPROVED" && config) await attemptRun(store, lease, config, whole.id, decision);
    return readRun(db, owner.id);
  });
}

const concealingIf = <T>(db: Db, config: PipelineConfig | undefined, work: () => Promise<T>) =>
  config ? concealing(db, config, work) : work();
