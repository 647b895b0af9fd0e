// A delivery to a destination without transactions: send, read what has arrived, and log just that.

import { counted, figure, IdSet, quote, RowtrailError } from "../../base/index.js";
import type { Stepwise, TableWrite, WriteShape } from "../../connectors/index.js";
import { describeKeyIn, layoutAt, openHistory } from "../../history/index.js";
import { totalChanges } from "../../rows/index.js";
import { explainStoreError, lockLog } from "../../store/index.js";
import type { Delivery } from "../deliveries.js";
import { saveWitness } from "../destination-state.js";
import type { Table } from "../each-table.js";
import { changedColumnsOf, planEntries } from "../plans/entries.js";
import { findPlan, groupsOfDelivery } from "../plans/groups.js";
import { recheck } from "../recheck.js";
import { doubted } from "../witness.js";
import type { SteppedChange } from "./changes.js";
import { closePart, closeWhole } from "./close.js";
import { createFailures, type Failures } from "./failures.js";
import { lookUntilSettled, type Sight, type Stepping } from "./look.js";
import { timeToSettle } from "./permit.js";
import { idsIn, type Progress } from "./progress.js";
import { createSender } from "./send.js";
import { saveUnkept, type UnkeptVersions, unkeptTest } from "./unkept.js";
import { writeUnplanned } from "./unplanned.js";

/** How often a run sends a change whose outcome was unknown, and of which a read then showed no trace. */
const MOST_SENDINGS = 3;

function unkeptReason(how: keyof UnkeptVersions, columns: readonly string[]): string {
  const again = "It isn't sent again until you sync with --reconcile";
  if (how === "unlisted") {
    return `the destination accepted the row, and doesn't list it. Check which rows it lists, and that it keeps the key as it is given. ${again}`;
  }
  const where = columns.length > 0 ? ` in ${columns.map((name) => `column ${quote(name)}`).join(", ")}` : "";
  return (
    `the destination accepted the row, and shows another value${where}. Write the value as it keeps it, with ` +
    `insertionTransformers, or leave the column out of updates. ${again}, or the row changes`
  );
}

/** Goes through what didn't arrive as planned. Gives what mustn't be sent again. */
async function review({ history, groups, progress, target }: Stepping, sight: Sight, failures: Failures) {
  const unkept: UnkeptVersions = { unlisted: [], altered: [] };
  const keyed = target.layout.firstSnapshot === 0 ? layoutAt(history, history.newest.number) : target.layout;
  for (const group of groups) {
    for await (const entries of planEntries(history, [group])) {
      for (const { id, key, afterVersion } of entries) {
        const [isAltered, isTaken] = [sight.altered.has(id), progress.taken.has(id)];
        if (sight.arrived.has(id) && !isAltered) continue;
        let reason = failures.reasonOf(id);
        if (isTaken && group.kind === "DELETE") reason = "the destination accepted the delete, and still lists the row";
        else if (isTaken || isAltered) {
          const how = group.kind === "ADD" && !isAltered ? "unlisted" : "altered";
          if (afterVersion !== null) unkept[how].push(afterVersion);
          reason = unkeptReason(how, sight.columns.get(id) ?? []);
        }
        if (reason !== undefined || progress.sent.has(id)) {
          failures.add(describeKeyIn(keyed, key), reason, progress.doubted.has(id) && !isAltered);
        }
      }
    }
  }
  return unkept;
}

async function settled(stepping: Stepping, running: IdSet, settleSeconds: number): Promise<Sight> {
  const { db, pipelineId } = stepping.lease;
  return lookUntilSettled(stepping, {
    running,
    settleSeconds,
    waitMs: await timeToSettle(db, pipelineId, settleSeconds),
  });
}

async function close(stepping: Stepping, unkept: UnkeptVersions, part: Parameters<typeof closePart>[2]): Promise<void> {
  const { lease, history, target } = stepping;
  await lease.write(async (tx) => {
    await lockLog(tx, lease.pipelineId);
    await saveUnkept(tx, history, target, unkept);
    await closePart(tx, stepping, part);
  });
}

/** Without a read, the destination's word has to do. A row that it took is still never created again. */
async function closeUnread(stepping: Stepping): Promise<void> {
  const { history, groups, progress } = stepping;
  const unlisted: number[] = [];
  for await (const entries of planEntries(history, groups, { kinds: ["ADD"] })) {
    for (const { id, afterVersion } of entries)
      if (afterVersion !== null && progress.taken.has(id)) unlisted.push(afterVersion);
  }
  await close(stepping, { unlisted, altered: [] }, { arrived: progress.taken, doubted: progress.doubted });
}

/** If all was taken, one read shows both that it has arrived and that nothing else has changed. */
async function isProven({ lease, config, intent, progress }: Stepping): Promise<boolean> {
  const run = await findPlan(lease.db, intent.runId);
  if (!run || run.restoredSnapshot !== null || idsIn(progress.taken).length < totalChanges(intent.stats)) return false;
  return (await recheck(lease, config, run, { sent: true })) === undefined;
}

function stoppedBy(fault: unknown, { intent }: Stepping, arrived: IdSet, refused?: RowtrailError): RowtrailError {
  const { code, message, transient } = explainStoreError(fault);
  const [count, all] = [idsIn(arrived).length, totalChanges(intent.stats)];
  const delivered = count === 0 ? "" : ` ${figure(count)} of ${counted(all, "change")} had arrived by then.`;
  const rows = refused ? ` ${refused.message.replace(" The others were delivered.", "")}` : "";
  return new RowtrailError(code, `${message}${delivered}${rows}`, { transient, cause: fault });
}

/**
 * Returns whether the whole destination was seen to be as planned. Throws, once what did arrive is in the log, if
 * anything didn't. `first` is as in a `TableWrite`.
 */
export async function deliverInSteps(
  stepping: Stepping,
  stepwise: Stepwise<WriteShape>,
  first: (WriteShape & Pick<TableWrite, "batches">) | undefined,
): Promise<boolean> {
  const { lease, history, known, target, groups, intent, progress } = stepping;
  const failures = createFailures();
  const { send, repeatable, running } = createSender(stepping, stepwise, failures);
  const wasUnkept = await unkeptTest(history, target);
  function isWorthSending({ entry, group }: SteppedChange): boolean {
    const how = group.restore ? undefined : wasUnkept(entry, group.kind === "ADD");
    if (how) failures.explain(entry.id, unkeptReason(how, changedColumnsOf(entry)));
    return !how;
  }

  await lease.write((tx) => saveWitness(tx, lease.pipelineId, doubted(known.witness)));
  let fault: unknown;
  const noting = (sending: Promise<void>) =>
    sending.catch((error: unknown) => {
      fault = error;
    });
  if (first) await noting(writeUnplanned(lease, stepwise, first));
  if (!fault) await noting(send(isWorthSending));

  let sight: Sight = { arrived: new IdSet(), altered: new IdSet(), columns: new Map() };
  try {
    if (!fault && (await isProven(stepping))) {
      await lease.write(async (tx) => {
        await lockLog(tx, lease.pipelineId);
        await saveUnkept(tx, history, target, { unlisted: [], altered: [] });
        await closeWhole(tx, stepping, groups);
      });
      return true;
    }
    for (let sendings = 1; idsIn(progress.sent).length > 0; sendings++) {
      sight = await settled(stepping, running, stepwise.settleSeconds);
      const again = new Set(idsIn(repeatable).filter((id) => !sight.arrived.has(id)));
      if (fault || again.size === 0 || sendings === MOST_SENDINGS) break;
      for (const id of again) for (const set of [repeatable, running]) set.delete(id);
      await noting(send(({ entry }) => again.has(entry.id)));
    }
  } catch (error) {
    await closeUnread(stepping);
    throw stoppedBy(fault ?? error, stepping, progress.taken);
  }
  await close(stepping, await review(stepping, sight, failures), sight);
  const refused = failures.error(totalChanges(intent.stats));
  if (fault) throw stoppedBy(fault, stepping, sight.arrived, refused);
  if (refused) throw refused;
  return false;
}

/** Logs what an interrupted delivery brought about. It sends nothing: the rest is still approved, and checked again. */
export async function settleInterrupted(stepping: Stepping, settleSeconds: number): Promise<void> {
  const sight = await settled(stepping, stepping.progress.doubted, settleSeconds);
  // A row that differs by now may have been edited since.
  const { unlisted } = await review(stepping, sight, createFailures());
  await close(stepping, { unlisted, altered: [] }, sight);
}

/** The same for a destination that the configuration no longer names. */
export async function abandonInterrupted(
  { lease, config }: Table,
  intent: Delivery,
  { taken }: Progress,
): Promise<void> {
  const [history, groups] = [
    await openHistory(lease.db, lease.pipelineId),
    await groupsOfDelivery(lease.db, intent.id),
  ];
  await lease.write(async (tx) => {
    await lockLog(tx, lease.pipelineId);
    await closePart(tx, { config, history, intent, groups }, { arrived: taken, abandoned: true });
  });
}
