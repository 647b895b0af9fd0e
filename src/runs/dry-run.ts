import { randomUUID } from "node:crypto";
import type { PipelineConfig } from "../config/index.js";
import type { DiffDocument } from "../connectors/index.js";
import {
  changeRenderer,
  countIn,
  DOCUMENT_VERSION,
  type DocumentLists,
  discardDraft,
  isGated,
  judge,
  openTarget,
  plannedChanges,
  planStats,
  readDestination,
  refuseSharedRows,
} from "../delivery/index.js";
import {
  concealing,
  discardStaging,
  findConfigured,
  type History,
  historyWith,
  newPipeline,
  openHistory,
  type Pipeline,
  readPipeline,
  rowEvents,
  type StagedSnapshot,
  stage,
} from "../history/index.js";
import type { Change, ChangeKind, ChangeStats } from "../rows/index.js";
import { dropLease, type Lease, type Store, withLease } from "../store/index.js";
import { type ProgressTracker, track, type WorkOptions } from "./progress.js";

interface Foreseen {
  stats: ChangeStats;
  held: number;
  withheld: number;
  gate: { verdict: "APPROVED" | "HELD"; reasons: string[] };
  /** The plan less what is withheld; without a gate, the snapshot's diff. */
  changes(kinds?: ChangeKind[]): AsyncIterable<{ change: Change }[]>;
}

interface Rehearsing {
  reconcile: boolean;
  progress: ProgressTracker;
}

/** What a run would do. Its changes can be streamed only while the dry run's `show` runs. */
export interface DryRun extends Foreseen {
  rows: number;
  documentHead: Pick<DiffDocument, "name" | "date" | "uuid" | "version">;
  /** One of the diff document's lists, a batch at a time. */
  documentList(list: keyof DocumentLists): AsyncIterable<DocumentLists[keyof DocumentLists]>;
}

async function foresee(
  lease: Lease,
  config: PipelineConfig,
  { pipeline, history, staged }: { pipeline: Pipeline; history: History; staged: StagedSnapshot },
  { reconcile, progress }: Rehearsing,
): Promise<Foreseen> {
  if (!(await isGated(lease.db, config, pipeline))) {
    const { stats } = staged;
    const changes = (kinds?: ChangeKind[]) => rowEvents(history, { afterId: staged.afterVersion, kinds });
    return { stats, held: 0, withheld: 0, gate: { verdict: "APPROVED", reasons: [] }, changes };
  }
  await progress.enter("GATING");
  const known = await readDestination(lease.db, pipeline.id);
  const target = await openTarget(config, known, staged.layout, lease.signal);
  const input = { history, pipeline, known, target, reconcile, snapshot: staged, rehearsal: true };
  const { groups, held, reasons } = await judge(lease, input);
  const shown = groups.filter(({ state }) => state !== "WITHHELD");
  return {
    stats: planStats(groups),
    held: countIn(groups, "HELD"),
    withheld: countIn(groups, "WITHHELD"),
    gate: { verdict: held ? "HELD" : "APPROVED", reasons },
    changes: (kinds) => plannedChanges(history, shown, { kinds, unreplaced: true }),
  };
}

const KIND_OF_LIST = { updates: "UPDATE", inserts: "ADD", deletes: "DELETE" } as const;

async function rehearse(lease: Lease, config: PipelineConfig, pipeline: Pipeline, how: Rehearsing): Promise<DryRun> {
  await refuseSharedRows(config, lease.signal);
  const history = await openHistory(lease.db, pipeline.id);
  const staged = await stage(lease, config, pipeline, history, how.progress);
  const foreseen = await foresee(lease, config, { pipeline, history: historyWith(history, staged), staged }, how);
  const render = await changeRenderer(config, staged.layout);
  const date = `${new Date().toISOString().slice(0, -1)}000`;
  return {
    ...foreseen,
    rows: staged.rowCount,
    documentHead: { name: config.name, date, uuid: randomUUID(), version: DOCUMENT_VERSION },
    async *documentList(list) {
      for await (const batch of foreseen.changes([KIND_OF_LIST[list]]))
        yield render(batch.map(({ change }) => change))[list];
    },
  };
}

/** Stages and plans like a run, shows the result, and then removes it all. It logs nothing and delivers nothing. */
export async function dryRun<Shown>(
  store: Store,
  config: PipelineConfig,
  options: WorkOptions & { reconcile?: boolean },
  show: (result: DryRun) => Promise<Shown>,
): Promise<Shown> {
  const known = await findConfigured(store.sql, config);
  const first = known ?? (await newPipeline(store.sql, config));
  const { id } = first;
  return withLease(store, id, options, async (held) => {
    const pipeline = known ? await readPipeline(store.sql, id) : first;
    const { lease, progress } = track(store, held, undefined, options);
    const how = { reconcile: options.reconcile ?? false, progress };
    try {
      return await concealing(store.sql, config, async () =>
        show(await rehearse(lease, config, pipeline, how).finally(progress.stop)),
      );
    } finally {
      await lease.write(async (tx) => {
        await discardDraft(tx, id);
        await discardStaging(tx, id);
        if (!known) await dropLease(tx, id);
      });
    }
  });
}
