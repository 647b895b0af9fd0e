// A delivery's intent is logged before it, and its result after. All of a group's tables go in one transaction.
// A destination that has none is written by `steps/`.

import { allOf, codeOf } from "../base/index.js";
import {
  type Delivered,
  lagsBehind,
  OUTCOME_UNKNOWN,
  type Stepwise,
  TOO_LARGE_TO_COMMIT,
  type WriteShape,
} from "../connectors/index.js";
import { causesOf, type History, layoutAt, openHistory, relativesOf } from "../history/index.js";
import { namesOf } from "../rows/index.js";
import { explainStoreError, type Lease, type NewEvent, record, type Transaction } from "../store/index.js";
import { CascadesRefused, cascadeHandlers } from "./cascades.js";
import { heldAgain } from "./decisions.js";
import {
  type Delivery,
  delivered,
  deliveryStarted,
  hasDelivered,
  intended,
  openIntents,
  rolledBack,
} from "./deliveries.js";
import {
  type DestinationState,
  forgetDestination,
  NOT_CREATED,
  NOWHERE,
  readDestination,
  saveMade,
  saveWitness,
} from "./destination-state.js";
import { eachTable, type Table } from "./each-table.js";
import { otherAddresses } from "./other-rows.js";
import {
  findPlan,
  groupsOfDelivery,
  groupsOfRun,
  holdsAnything,
  type PlanGroup,
  type PlannedRun,
} from "./plans/groups.js";
import { type FirstWrite, firstWrite } from "./rekey.js";
import { awaitsReshaping, deliveredKey } from "./reshaping.js";
import { abandonInterrupted, deliverInSteps, settleInterrupted } from "./steps/deliver.js";
import { noProgress, readProgress } from "./steps/progress.js";
import { openTarget, outletOf, requirePlannedDestination, stepwiseOf, type Target } from "./target.js";
import { deliverWitnessed, type Sending, vouches } from "./witness.js";
import { writeBatches } from "./write-batches.js";

/** A table, opened for a delivery. Without an intent it has no part of its own, but its constraints may. */
interface Opened extends Table {
  history: History;
  known: DestinationState;
  target: Target;
  groups: readonly PlanGroup[];
  snapshot: number;
  intent?: Delivery;
  /** What has to be written before the rest. */
  first?: FirstWrite;
}

async function open(
  table: PlannedTable,
  due: number | null,
  approved: readonly PlanGroup[],
): Promise<Opened & { waits: boolean }> {
  const { lease, config, run } = table;
  const { db, pipelineId, signal } = lease;
  const [history, known] = await Promise.all([openHistory(db, pipelineId), readDestination(db, pipelineId)]);
  const waits = run !== undefined && awaitsReshaping(history, run, known);
  const [wanted, groups] = waits ? [null, []] : [due, approved];
  // A table that has no part in the delivery keeps its names and its key.
  const rekeying = known.plannedSnapshot > 0 && deliveredKey(layoutAt(history, known.plannedSnapshot), known);
  const snapshot = wanted ?? (rekeying ? known.deliveredSnapshot : known.plannedSnapshot);
  const layout = groups[0]?.layout ?? layoutAt(history, snapshot || history.newest.number);
  const reading = (!rekeying && table.target) || (await openTarget(config, known, layout, signal));
  const renaming = wanted !== null && reading.renames.length > 0;
  const target = renaming ? await openTarget(config, known, layout, signal, { renaming }) : reading;
  const first = await firstWrite(history, { target, reading }, groups, signal);
  const names = namesOf(layout.columns);
  if (target.shape.mirror)
    target.shape.mirror.later = namesOf(layoutAt(history, history.newest.number).columns).filter(
      (name) => !names.includes(name),
    );
  return { lease, config, history, known, groups, snapshot, target, first, waits };
}

function sendingOf({ lease, history, known, target, groups, intent, first }: Opened): Sending {
  const handlers = cascadeHandlers(lease, history, target, intent, groups);
  const write: Sending["write"] = {
    ...target.shape,
    ...(first && { first: { ...first, batches: first.batches(), witness: null, ...handlers }, renames: undefined }),
    owned: target.shape.owned || intent?.createsTable === true,
    batches: writeBatches(history, target, groups),
    others: () => otherAddresses(history, target, intent?.snapshot ?? known.plannedSnapshot, groups),
    witness: first ? null : known.witness,
    ...handlers,
  };
  // With no rows to write, there may still be a table to create, or columns or a key to change.
  const reshapes =
    intent !== undefined && (target.layout.firstSnapshot > known.deliveredSnapshot || target.renames.length > 0);
  return { target, write, unchanged: groups.length === 0 && target.exists && !reshapes };
}

/** A group's tables always share a transaction. */
async function stepwiseAmong([sole, ...others]: readonly Opened[]) {
  return sole && others.length === 0 ? stepwiseOf(sole.target, sole.lease.signal) : null;
}

/** A sole table as if it had no transactions, if the error says that one can't hold its delivery. */
function inSteps([sole, ...others]: readonly Opened[], error: unknown): Opened | undefined {
  const whenTooLarge = sole?.target.destination.whenTooLarge;
  if (!sole || !whenTooLarge || others.length > 0 || codeOf(error) !== TOO_LARGE_TO_COMMIT) return undefined;
  const destination = { ...sole.target.destination, stepwise: async () => whenTooLarge };
  return { ...sole, target: { ...sole.target, destination } };
}

/** If a table has come or gone since the plan, or is written in another way, the log won't know what it then has. */
async function forgetUnknown(lease: Lease, tables: readonly Opened[]): Promise<void> {
  const unknown = tables.filter(
    ({ intent, target, known }) => intent && (target.basis !== known.basis || target.renames.length > 0),
  );
  if (unknown.length > 0)
    await lease.write((tx) => allOf(unknown.map((each) => forgetDestination(tx, each.lease.pipelineId))));
  for (const table of unknown) table.known = { ...table.known, basis: null };
}

/** Sends logged intents to the destination. Sending them again is harmless. Gives nothing for a table that it left alone. */
async function send(lease: Lease, tables: readonly Opened[]): Promise<Map<Opened, Delivered | undefined>> {
  await forgetUnknown(lease, tables);
  const written = tables.filter(
    ({ target, intent }) => target.destination.identity !== NOWHERE && (intent || target.exists),
  );
  const sendings = written.map(sendingOf);
  const lagging = sendings[0]?.write.mirror ? lagsBehind(written.map(({ target }) => target)) : [];
  const needed = sendings.map(({ unchanged }, at) => !unchanged || lagging[at] === true);
  // A revert, or one table that goes back alone, may leave other rows without their parents.
  const changing = tables.filter(({ intent }) => intent);
  const restoring = changing.find(({ groups }) => groups.some(({ restore }) => restore))?.intent;
  const keepsLinks =
    restoring !== undefined &&
    (changing.length === 1 || Boolean((await findPlan(lease.db, restoring.runId))?.revertedRun));
  const results = needed.includes(true) ? await deliverWitnessed(lease, sendings, { keepsLinks }) : [];
  return new Map(
    written.map((table, at) => [table, needed[at] || results[at]?.warnings.length ? results[at] : undefined]),
  );
}

async function arrived(
  tx: Transaction,
  tables: readonly Opened[],
  results: Awaited<ReturnType<typeof send>>,
): Promise<NewEvent[]> {
  // A table without a delivery of its own can still lose a foreign key through another's.
  const strays = tables.flatMap((table) => (table.intent ? [] : (results.get(table)?.warnings ?? [])));
  const first = tables.find(({ intent }) => intent);
  const events = await allOf(
    tables.map(async (table) => {
      const { lease, known, intent, groups } = table;
      const result = results.get(table);
      if (result) await saveWitness(tx, lease.pipelineId, result.witness, known.basis?.replace(NOT_CREATED, ""));
      if (result?.made) await saveMade(tx, lease.pipelineId, result.made);
      return intent
        ? delivered(tx, intent, groups, [...(result?.warnings ?? []), ...(table === first ? strays : [])])
        : [];
    }),
  );
  return events.flat();
}

/** Writes logged intents, and logs what arrived. Says of each table whether it is left in doubt. */
async function write(
  lease: Lease,
  tables: readonly Opened[],
  stepwise: Stepwise<WriteShape> | null,
  onFailure: (error: unknown) => Promise<void>,
): Promise<boolean[]> {
  const [sole] = tables;
  if (stepwise && sole?.intent && sole.groups.length > 0) {
    await forgetUnknown(lease, tables);
    const stepping = { ...sole, intent: sole.intent, progress: noProgress() };
    return [
      !(await deliverInSteps(stepping, stepwise, sole.first && { ...sole.first, batches: sole.first.batches() })),
    ];
  }
  let results: Awaited<ReturnType<typeof send>>;
  try {
    results = await send(lease, tables);
  } catch (error) {
    const large = inSteps(tables, error);
    if (large) return write(lease, [large], await stepwiseAmong([large]), onFailure);
    await onFailure(error);
    return [];
  }
  await record(lease, (tx) => arrived(tx, tables, results));
  // It has just been read, and nothing was written since.
  if (stepwise && sole && !results.get(sole)) return [];
  return tables.map((table) => table.intent !== undefined && !vouches((results.get(table) ?? table.known).witness));
}

export async function allRolledBack(
  tx: Transaction,
  intents: readonly Delivery[],
  certain: boolean,
): Promise<NewEvent[]> {
  return (await allOf(intents.map((intent) => rolledBack(tx, intent, certain)))).flat();
}

const intentOf = (intents: readonly Delivery[], { lease }: Table) =>
  intents.find(({ pipelineId }) => pipelineId === lease.pipelineId);

/** Finishes a delivery whose outcome is unknown. Nothing can be planned or delivered before that. */
export async function replayIntent(lease: Lease, tables: readonly Table[]): Promise<void> {
  const { db, signal } = lease;
  const intents = await openIntents(db, await relativesOf(db, lease.pipelineId));
  if (intents.length === 0) return;
  const abandon = () => record(lease, (tx) => allRolledBack(tx, intents, false));
  const replayable = tables.filter(
    (table) => intentOf(intents, table)?.destination === outletOf(table.config).identity,
  );
  const progress = intents[0] && (await readProgress(db, intents[0]));
  if (replayable.length < intents.length) {
    const [[table], [intent]] = [tables, intents];
    return table && intent && progress ? abandonInterrupted(table, intent, progress) : abandon();
  }
  const opened = await eachTable(tables, async (table) => {
    const intent = intentOf(intents, table);
    return {
      ...(await open(
        { lease: table.lease, config: table.config },
        intent?.snapshot ?? null,
        intent ? await groupsOfDelivery(db, intent.id) : [],
      )),
      intent,
    };
  });
  const [[sole], stepwise] = [opened, await stepwiseAmong(opened)];
  if (sole?.intent && (progress || (stepwise && sole.groups.length > 0))) {
    const stepping = { ...sole, intent: sole.intent, progress: progress ?? noProgress() };
    return settleInterrupted(stepping, (stepwise ?? sole.target.destination.whenTooLarge)?.settleSeconds ?? 0);
  }
  await write(lease, opened, stepwise, async (error) => {
    // What the destination refuses for good would block the pipeline for ever.
    if (!signal.aborted && !explainStoreError(error).transient && codeOf(error) !== OUTCOME_UNKNOWN) await abandon();
    throw error;
  });
}

/** A table with its part in a run, if it has one, and the target that it was just planned for. */
export interface PlannedTable extends Table {
  run?: PlannedRun & { snapshot: number | null };
  target?: Target;
}

/**
 * What each table has to deliver, or undefined if there is no delivery. A run with nothing to change has an empty one,
 * for its empty diff document.
 */
export async function dueGroups(
  tables: readonly PlannedTable[],
  otherwiseHeld: boolean,
): Promise<(PlanGroup[] | undefined)[] | undefined> {
  const plans = await eachTable(tables, async ({ lease, run }) => {
    const groups = run ? await groupsOfRun(lease.db, run.id) : [];
    const approved = groups.filter(({ state }) => state === "APPROVED");
    const due =
      run &&
      !run.columnHolds.some(({ reshapes }) => reshapes) &&
      (approved.length > 0 || !(await hasDelivered(lease.db, run.id)));
    return { approved: due ? approved : undefined, held: run !== undefined && holdsAnything(run, groups) };
  });
  const due =
    plans.some(({ approved }) => approved?.length) ||
    (plans.some(({ approved }) => approved) && !otherwiseHeld && !plans.some(({ held }) => held));
  return due ? plans.map(({ approved }) => approved) : undefined;
}

/** Delivers what is due. Returns the tables that this has left in doubt. */
export async function deliver<T extends PlannedTable>(
  lease: Lease,
  tables: readonly T[],
  due: readonly (PlanGroup[] | undefined)[],
): Promise<T[]> {
  const { db } = lease;
  const planned = await eachTable(tables, async (table, at) => {
    const part = due[at] && table.run;
    const opened = await open(table, part ? (part.restoredSnapshot ?? part.snapshot) : null, due[at] ?? []);
    const run = opened.waits ? undefined : part;
    if (run) requirePlannedDestination(table.config, opened.known, run);
    const { snapshot, target, groups } = opened;
    const to = { snapshot, destination: target.destination.identity, createsTable: !target.exists };
    return { opened, run, intent: run && (await intended(db, table.config, to, groups)) };
  });
  const stepwise = await stepwiseAmong(planned.map(({ opened }) => opened));
  await record(lease, async (tx) => {
    const events = planned.map(async ({ opened, run, intent }) => {
      if (!run || !intent) return [];
      const { pipelineId } = run;
      if (run.restoredSnapshot !== null) await forgetDestination(tx, pipelineId);
      if (run.restoredSnapshot !== null) opened.known = { ...opened.known, basis: null };
      return [await deliveryStarted(tx, { pipelineId, runId: run.id }, intent)];
    });
    return (await allOf(events)).flat();
  });
  const intents = await openIntents(
    db,
    tables.map((table) => table.lease.pipelineId),
  );
  const opened = planned.map(({ opened }) => ({ ...opened, intent: intentOf(intents, opened) }));
  const inDoubt = await write(lease, opened, stepwise, async (error) => {
    if (codeOf(error) === OUTCOME_UNKNOWN) throw error;
    const refused = causesOf(explainStoreError(error)).find((cause) => cause instanceof CascadesRefused);
    await record(lease, async (tx) => {
      const held = refused
        ? intents.map(({ runId: id, pipelineId }) => heldAgain(tx, { id, pipelineId }, refused.holdFor(pipelineId)))
        : [];
      return [...(await allRolledBack(tx, intents, true)), ...(await allOf(held)).flat()];
    });
    if (!refused) throw error;
  });
  return tables.filter((_, at) => inDoubt[at]);
}
