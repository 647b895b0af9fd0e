import { quote, RowtrailError } from "../../base/index.js";
import { findPipeline, type Pipeline } from "../../history/index.js";
import { describeKey, keyParts } from "../../rows/index.js";
import { hasStrayRows, newestPosition, type Sql, type Store } from "../../store/index.js";
import { PROJECTIONS } from "../events.js";
import { firstGap } from "./chain.js";
import { checkCopies } from "./copies.js";
import { checkEntries } from "./entries.js";
import { aOrAn, Finding, type Place } from "./finding.js";
import { checkGroups } from "./groups.js";
import { type Head, isFor, parseHead, unaccounted } from "./heads.js";
import { checkNoIntruders } from "./intruders.js";
import { Ledger } from "./ledger.js";
import { checkDecisionIds, checkPipeline, checkProjections } from "./pipeline.js";
import { checkSnapshots } from "./snapshots.js";

/** Something that was altered, inserted or removed. The message has the place in it too. */
export interface Problem extends Place {
  pipeline?: string;
  message: string;
}

/** A pipeline whose log is intact. */
export interface Verified {
  pipeline: string;
  /** The newest event's hash, in hex, which vouches for everything before it. Null without events. */
  head: string | null;
  events: number;
  runs: number;
  snapshots: number;
  versions: number;
  /** The versions whose values were erased, pruned or purged. */
  blanked: number;
  erasures: number;
  /** For a pipeline from 1.0.0: before this time, its decisions and plans are covered only as the upgrade found them. */
  upgradedAt: string | null;
}

export interface Verification {
  ok: boolean;
  pipelines: Verified[];
  /** The first of each pipeline, and then those of the store as a whole. */
  problems: Problem[];
}

export interface VerifyOptions {
  /** A stored pipeline's name. Without it, the whole store. */
  pipeline?: string;
  /** Heads that were kept from earlier, each as `HASH` or `PIPELINE=HASH`. The log must still have each. */
  heads?: readonly (string | Head)[];
  signal?: AbortSignal;
  onPipeline?(name: string): void;
}

const POSITIONS_AT_A_TIME = 50_000;

export function problemOf({ message, place }: Finding, pipeline?: Pick<Pipeline, "name" | "keyColumns">): Problem {
  const { snapshot, key, run } = place;
  const keyNames = Array.isArray(pipeline?.keyColumns) ? pipeline.keyColumns : [];
  const where = [
    pipeline ? `Pipeline ${quote(pipeline.name)}` : "The store",
    snapshot !== undefined && `snapshot ${snapshot}`,
    key !== undefined && `key ${describeKey(keyNames, keyParts(key)) || quote(key)}`,
    run !== undefined && `run ${run}`,
  ];
  return { pipeline: pipeline?.name, ...place, message: `${where.filter(Boolean).join(", ")}: ${message}.` };
}

async function verifyPipeline(sql: Sql, ledger: Ledger, name: string, signal?: AbortSignal): Promise<Verified> {
  await ledger.catchUp(sql);
  // What is appended from here on is chained too, but its snapshots aren't read, so it is no head to vouch for.
  const { events } = ledger;
  const head = ledger.end.hash || null;
  await checkDecisionIds(sql, ledger.pipelineId);
  await checkProjections(ledger);
  const { prunedThrough, ...counts } = await checkSnapshots(sql, ledger, signal);
  await checkPipeline(ledger, prunedThrough);
  const [runs, erasures] = [ledger.expected.count("runs"), ledger.expected.count("erasures")];
  await checkEntries(sql, ledger.pipelineId, signal);
  await checkGroups(sql, ledger, signal);
  await checkCopies(sql, ledger, signal);
  await checkNoIntruders(sql, ledger.pipelineId);
  return {
    pipeline: name,
    head,
    events,
    runs,
    ...counts,
    snapshots: counts.snapshots + ledger.expected.count("group_snapshots"),
    erasures,
    upgradedAt: ledger.replay.upgradedAt?.toISOString() ?? null,
  };
}

/** A run finds its snapshot by its own id alone, and a new pipeline would take implied entries for its own. */
const RECORDS = [
  { table: "snapshots", noun: "snapshot", owner: "pipelineId" },
  { table: "implied_entries", noun: "planned change", owner: "pipelineId" },
];

async function checkStrays(sql: Sql): Promise<void> {
  for (const projection of [...PROJECTIONS, ...RECORDS]) {
    if (await hasStrayRows(sql, projection)) throw new Finding(`${aOrAn(projection.noun)} of no pipeline was inserted`);
  }
}

/** Finds the last events of a pipeline, or a whole pipeline, missing from among the others. */
async function checkPositions(sql: Sql): Promise<void> {
  const newest = await newestPosition(sql);
  for (let after = 0; after < newest; after += POSITIONS_AT_A_TIME) {
    const through = Math.min(after + POSITIONS_AT_A_TIME, newest);
    const gap = await firstGap(sql, after, through + 1);
    if (gap !== undefined) throw new Finding(`Event ${gap} was removed`, { event: gap });
    const [stray] = await sql<{ position: number }[]>`
      select position from rowtrail.events
      where position > ${after} and position <= ${through} and pipeline_id <> all(array(select id from rowtrail.pipelines))
      order by position limit 1`;
    if (stray) throw new Finding(`The pipeline of event ${stray.position} was removed`, { event: stray.position });
  }
}

type Listed = Pick<Pipeline, "id" | "name" | "groupId" | "keyColumns">;

/** A group comes with its tables. Unlike `listPipelines`, this doesn't miss one that has lost a row of its state. */
async function pipelinesToVerify(sql: Sql, name: string | undefined): Promise<Listed[]> {
  const all = await sql<Listed[]>`
    select id, name, group_id, key_columns from rowtrail.pipelines left join rowtrail.sources on pipeline_id = id order by name`;
  const named = all.find((pipeline) => pipeline.name === name);
  const wanted = all.filter((pipeline) => name === undefined || pipeline === named || pipeline.groupId === named?.id);
  if (name === undefined || wanted.length > 0) return wanted;
  throw new RowtrailError("PIPELINE_NOT_FOUND", `The store has no pipeline named ${quote(name)}.`);
}

/** `names` are the present and former ones of the pipelines that were verified. */
async function missingHead(
  sql: Sql,
  head: Head,
  only: string | undefined,
  names: readonly string[],
): Promise<Problem[]> {
  const { hash, pipeline = only } = head;
  const another = only !== undefined && pipeline !== undefined && !names.includes(pipeline);
  // A file has other pipelines' heads too. One of a group's table counts even if the table is gone from the store.
  if (another && head.saved && !pipeline.startsWith(`${only}.`)) return [];
  if (another && (await findPipeline(sql, pipeline))) {
    if (head.saved) return [];
    const advice = "Leave that head out, or verify all pipelines.";
    throw new RowtrailError("BAD_USAGE", `A head is given for ${quote(pipeline)}, which isn't verified. ${advice}`);
  }
  const finding = new Finding(`No intact event has the head ${hash}: the log was rewritten, or cut short, before it`);
  return [problemOf(finding, pipeline === undefined ? undefined : { name: pipeline, keyColumns: null })];
}

/** Recomputes every digest and hash, and checks all other state against the events. Safe beside any other work. */
export async function verify({ sql }: Store, options: VerifyOptions = {}): Promise<Verification> {
  const pipelines = await pipelinesToVerify(sql, options.pipeline);
  let heads = options.heads?.map((head) => (typeof head === "string" ? parseHead(head) : head)) ?? [];
  const saved = heads.filter((head) => head.saved);
  const names: string[] = [];
  const verified: Verified[] = [];
  const problems: Problem[] = [];
  const report = (pipeline?: Listed) => async (error: unknown) => {
    if (!(error instanceof Finding)) throw error;
    problems.push(problemOf(error, pipeline));
  };
  for (const pipeline of pipelines) {
    options.onPipeline?.(pipeline.name);
    const ledger = new Ledger(sql, pipeline.id, new Set(heads.map(({ hash }) => hash)));
    await verifyPipeline(sql, ledger, pipeline.name, options.signal).then(
      (done) => verified.push(done),
      report(pipeline),
    );
    heads = unaccounted(heads, [pipeline.name, ...ledger.formerNames], ledger.foundHashes);
    names.push(pipeline.name, ...ledger.formerNames);
  }
  if (options.pipeline === undefined && problems.length === 0)
    await checkPositions(sql)
      .then(() => checkStrays(sql))
      .catch(report());
  for (const head of heads) problems.push(...(await missingHead(sql, head, options.pipeline, names)));
  if (problems.length === 0 && saved.length > 0 && !saved.some((head) => isFor(head, names))) {
    const advice = "Give a later file, or verify all pipelines.";
    throw new RowtrailError("BAD_USAGE", `The file has no head for ${quote(options.pipeline ?? "")}. ${advice}`);
  }
  return { ok: problems.length === 0, pipelines: verified, problems };
}
