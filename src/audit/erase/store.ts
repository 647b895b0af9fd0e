import {
  countPlansOf,
  decisionsOfRuns,
  erasePlansOf,
  groupsOfRun,
  hasDelivered,
  holdsAnything,
} from "../../delivery/index.js";
import {
  blankedVersions,
  blankVersionsOf,
  commentNote,
  type History,
  historyEvent,
  isErased,
  keyHmac,
  loadData,
  lockPipeline,
  type Mentions,
  openHistory,
  type Pipeline,
  packIds,
  readErasedKeys,
  readErasures,
  relativesOf,
  slotsOf,
  versionsByKey,
} from "../../history/index.js";
import { hasValue } from "../../rows/index.js";
import { readRun, runFinished, tableRuns, wholeRun } from "../../runs/index.js";
import { append, blankNotes, type Db, type Lease, only, type Transaction } from "../../store/index.js";
import { mentionsOf, notesMentioning } from "./notes.js";

export interface ErasureRequest {
  /** An encoded key. */
  key: string;
  reason: string;
  by: string;
  /** Leave the destination's row until the source deletes it. */
  keepDestination?: boolean;
}

/** What an erasure removed. */
export interface Erasure {
  versions: number;
  planEntries: number;
  notes: number;
  /** Rows of the copies that were kept of an adopted table or a cascade. */
  copies: number;
  /** The key had been erased before. */
  repeated: boolean;
}

/** The positions of notes, by pipeline. */
type Mentioning = Map<number, number[]>;

/** A group's errors and comments are in each of its tables' logs. */
async function mentioningIn(db: Db, pipelineId: number, mentions: Mentions): Promise<Mentioning> {
  const found: Mentioning = new Map();
  for (const id of await relativesOf(db, pipelineId)) found.set(id, await notesMentioning(db, id, mentions));
  return found;
}

/** How many rows of the newest snapshot have a value, by slot, once this one is gone. */
async function filledWithout(history: History, { filled }: Pipeline, key: string): Promise<number[]> {
  const newest = (await versionsByKey(history, [key], history.newest.number)).get(key);
  const cells = slotsOf((await loadData(history, [newest]))(newest) ?? "[]");
  return filled.map((count, slot) => count - Number(hasValue(cells[slot])));
}

/** Ends a held run that has nothing left to decide. */
async function endIfEmptied(tx: Transaction, runId: string): Promise<void> {
  const run = await readRun(tx, runId);
  if (run.status !== "HELD" || holdsAnything(run, await groupsOfRun(tx, runId))) return;
  const rejected = (await decisionsOfRuns(tx, [runId])).some(({ data }) => data.verdict === "REJECTED");
  const status = rejected && !(await hasDelivered(tx, runId)) ? "REJECTED" : "SUCCEEDED";
  await append(tx, [await runFinished(tx, run, { status })]);
  const whole = await wholeRun(tx, run);
  const others = (await tableRuns(tx, whole.id)).map((each) => each.status);
  if (whole === run || whole.status !== "HELD" || others.includes("HELD")) return;
  await append(tx, [await runFinished(tx, whole, { status: others.includes("REJECTED") ? "REJECTED" : "SUCCEEDED" })]);
}

async function erase(
  tx: Transaction,
  pipelineId: number,
  request: ErasureRequest,
  mentioning: Mentioning,
): Promise<Erasure> {
  const notePositions = [...mentioning.values()].flat();
  const { key, by, reason, keepDestination = false } = request;
  const pipeline = await lockPipeline(tx, pipelineId);
  const hmac = keyHmac(pipeline.erasureSecret, key).toString("hex");
  const earlier = (await readErasures(tx, pipelineId)).find((each) => each.hmac === hmac);
  const repeated = earlier !== undefined;
  if (earlier?.keep === keepDestination && notePositions.length === 0) {
    // Its row is due again, in case it has come back.
    const state = keepDestination ? "KEPT" : "DUE";
    if (state !== earlier.state)
      await append(tx, [historyEvent("ErasuresChanged", { pipelineId }, { erasures: [{ hmac, state }] })]);
    return { versions: 0, planEntries: 0, notes: 0, copies: 0, repeated };
  }
  const history = await openHistory(tx, pipelineId);
  const filled = await filledWithout(history, pipeline, key);
  const { planEntries, copies, holding, events } = await erasePlansOf(tx, history, key);
  const versions = blankedVersions(await blankVersionsOf(tx, pipelineId, key));
  await blankNotes(tx, notePositions);
  const counts = { planEntries, notes: notePositions.length, copies, repeated };
  const data = {
    by,
    hmac,
    keepDestination,
    filled,
    ...counts,
    ...versions,
    notePositions: packIds(mentioning.get(pipelineId) ?? []),
  };
  const elsewhere = [...mentioning]
    .filter(([id, positions]) => id !== pipelineId && positions.length > 0)
    .map(([id, positions]) =>
      historyEvent("NotesErased", { pipelineId: id }, { notes: positions.length, notePositions: packIds(positions) }),
    );
  const note = await commentNote(tx, pipelineId, reason);
  await append(tx, [historyEvent("RowErased", { pipelineId, note }, data), ...events, ...elsewhere]);
  for (const runId of holding) await endIfEmptied(tx, runId);
  return { versions: versions.versions, ...counts };
}

/** What erasing a key would remove from the store. */
export async function countErasable(db: Db, pipeline: Pipeline, key: string): Promise<Erasure> {
  const { id } = pipeline;
  const notes = [...(await mentioningIn(db, id, await mentionsOf(await openHistory(db, id), key))).values()].flat();
  const { versions } = only(
    await db<{ versions: number }[]>`
      select count(*) as versions from rowtrail.row_versions
      where pipeline_id = ${id} and key = ${key} and snapshot <= ${pipeline.sealedSnapshot}`,
  );
  const repeated = isErased(await readErasedKeys(db, pipeline), key);
  return { versions, ...(await countPlansOf(db, id, key)), notes: notes.length, repeated };
}

/** Removes a key and its values from a pipeline's part of the store, in one transaction. */
export async function eraseKey(db: Db, lease: Lease, request: ErasureRequest): Promise<Erasure> {
  const { pipelineId } = lease;
  // Only the lease's holder writes values and notes, so they can be searched before the transaction.
  const mentions = await mentionsOf(await openHistory(db, pipelineId), request.key);
  const mentioning = await mentioningIn(db, pipelineId, mentions);
  const reason = mentions.maskedIn(request.reason);
  return lease.write((tx) => erase(tx, pipelineId, { ...request, reason }, mentioning));
}
