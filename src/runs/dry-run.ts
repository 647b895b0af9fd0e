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
  refuseSharedRows,
} from "../delivery/index.js";
import {
  discardStaging,
  findConfigured,
  forgetUnusedPipeline,
  type History,
  historyWith,
  openHistory,
  readPipeline,
  registerPipeline,
  rowEvents,
  type StagedSnapshot,
  stage,
} from "../history/index.js";
import type { Change, ChangeKind, ChangeStats } from "../rows/index.js";
import { type Store, withLease } from "../store/index.js";
import { concealing } from "./conceal/conceal.js";
import type { RunContext, WorkOptions } from "./context.js";
import { createContext } from "./progress.js";

interface Foreseen {
  stats: ChangeStats;
  held: number;
  withheld: number;
  gate: { verdict: "APPROVED" | "HELD"; reasons: string[] };
  /** The plan less what is withheld; without a gate, the snapshot's diff. */
  changes(kinds?: ChangeKind[]): AsyncIterable<{ change: Change }[]>;
}

/** What a run would do. Its changes can be streamed only while the dry run's `show` runs. */
export interface DryRun extends Foreseen {
  rows: number;
  documentHead: Pick<DiffDocument, "name" | "date" | "uuid" | "version">;
  /** One of the diff document's lists, a batch at a time. */
  documentList(list: keyof DocumentLists): AsyncIterable<DocumentLists[keyof DocumentLists]>;
}

async function foresee(
  context: RunContext,
  history: History,
  staged: StagedSnapshot,
  reconcile: boolean,
): Promise<Foreseen> {
  const { store, config, progress, signal } = context;
  const pipeline = await readPipeline(store.sql, history.pipelineId);
  if (!(await isGated(store.sql, config, pipeline))) {
    const { stats } = staged;
    const changes = (kinds?: ChangeKind[]) => rowEvents(history, { afterId: staged.afterVersion, kinds });
    return { stats, held: 0, withheld: 0, gate: { verdict: "APPROVED", reasons: [] }, changes };
  }
  await progress.enter("GATING");
  const target = await openTarget(config, pipeline, staged.layout, signal);
  const input = { history, pipeline, target, reconcile, snapshot: staged, rehearsal: true };
  const { groups, held, reasons } = await judge(context, input);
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

async function rehearse(context: RunContext, reconcile: boolean): Promise<DryRun> {
  const { store, config, lease } = context;
  await refuseSharedRows(config, context.signal);
  const history = await openHistory(store.sql, lease.pipelineId);
  const staged = await stage(context, history);
  const foreseen = await foresee(context, historyWith(history, staged), staged, reconcile);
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
  const { id } = known ?? (await registerPipeline(store.sql, config));
  return withLease(store, id, options, async (lease) => {
    const context = createContext({ store, config, lease }, undefined, options);
    try {
      return await concealing(store.sql, config, async () =>
        show(await rehearse(context, options.reconcile ?? false).finally(context.progress.stop)),
      );
    } finally {
      await lease.write(async (tx) => {
        await discardDraft(tx, id);
        await discardStaging(tx, id);
        if (!known) await forgetUnusedPipeline(tx, id);
      });
    }
  });
}
