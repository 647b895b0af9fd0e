import { requirePermission } from "../../app/index.js";
import { compare, compareWithNothing, countUnerased, type GivenMoment, requireSnapshot } from "../../history/index.js";
import { findGroupSnapshot, groupSnapshotAt, requireTableSnapshots } from "../../runs/index.js";
import type { Context } from "../context.js";
import { LISTS_PIPELINES, READS_ROWS } from "../cost.js";
import { builder, describedEnum } from "./builder.js";
import { pageArgs, pageSize } from "./connections.js";
import { inOrder, RowConnection, rowAt } from "./row.js";
import { columnsAt, csvUrlOf } from "./snapshot.js";

const SideType = describedEnum("Side", "Whose rows are meant.", { SOURCE: "What the source had." });

function numberAt({ db, viewer }: Context, groupId: number, at: GivenMoment): Promise<number> {
  // A label is free text, which a monitor mustn't be able to guess at.
  if (typeof at === "object" && "label" in at) requirePermission(viewer, "READ_ROWS");
  return groupSnapshotAt(db, groupId, at);
}

builder.objectField("Group", "state", (t) =>
  t.field({
    type: ["GroupTableState"],
    description: "Each table at one retained snapshot of the group. A table that joined later is left out.",
    args: {
      at: t.arg({ type: "Moment", description: "Default: the newest." }),
      side: t.arg({ type: SideType, defaultValue: "SOURCE", description: "Whose rows." }),
    },
    extensions: { ...LISTS_PIPELINES, cost: 5_000 },
    resolve: async ({ id: groupId }, { at }, context) => {
      const moment = at ?? (await findGroupSnapshot(context.db, groupId))?.number;
      if (moment === undefined) return [];
      const tables = await requireTableSnapshots(context.db, groupId, await numberAt(context, groupId, moment));
      return tables.flatMap(({ snapshot }) => (snapshot ? [{ groupId, snapshot }] : []));
    },
  }),
);

builder.objectType("GroupTableState", {
  description: "One table at a moment of its group.",
  fields: (t) => ({
    pipeline: t.field({
      type: "Pipeline",
      description: "The table.",
      resolve: ({ snapshot }, _args, { load }) => load.pipeline(snapshot.pipelineId),
    }),
    state: t.field({ type: "TableState", description: "What it had.", resolve: (state) => state }),
  }),
});

builder.objectType("TableState", {
  description: "A table at one moment.",
  fields: (t) => ({
    snapshotNumber: t.int({
      description: "The number of the table's own snapshot.",
      resolve: ({ snapshot }) => snapshot.number,
    }),
    columns: t.field({
      type: ["Column"],
      description: "Its columns, in order.",
      resolve: ({ snapshot }, _args, context) => columnsAt(context, snapshot),
    }),
    row: t.field({
      type: "Row",
      nullable: true,
      description: "One row. Null if there was none with that key.",
      args: { key: t.arg({ type: "RowKey", required: true, description: "The row's key." }) },
      extensions: READS_ROWS,
      resolve: ({ snapshot }, { key }, context) => rowAt(context, snapshot, key),
    }),
    rows: t.field({
      type: RowConnection,
      description: "Its rows, in the order read.",
      args: pageArgs(t.arg),
      resolve: ({ snapshot }, { first, after }, context) =>
        inOrder(context, snapshot, { size: pageSize(first), after }),
    }),
    rowCount: t.int({
      description: "How many rows it had, without any erased since.",
      extensions: READS_ROWS,
      resolve: ({ snapshot }, _args, { db, allowance }) => countUnerased(db, snapshot, allowance.signal()),
    }),
    compare: t.field({
      type: "Comparison",
      description: "With the table at another moment of the group, earlier or later. Before it joined, it had no rows.",
      args: { to: t.arg({ type: "Moment", required: true, description: "The moment that gives `after`." }) },
      extensions: { cost: 1_000 },
      resolve: async ({ groupId, snapshot }, { to }, context) => {
        const { db, load } = context;
        const { pipelineId } = snapshot;
        const tables = await load.tableSnapshots({ groupId, number: await numberAt(context, groupId, to) });
        const number = tables.find(({ pipeline }) => pipeline.id === pipelineId)?.number;
        const history = await load.history(pipelineId, Math.max(snapshot.number, number ?? 0));
        return number
          ? compare(history, snapshot, await requireSnapshot(db, pipelineId, number))
          : compareWithNothing(history, snapshot, true);
      },
    }),
    csvUrl: t.string({
      description: "The path on this server that streams it as CSV. It needs the same token.",
      resolve: ({ snapshot }, _args, context) => csvUrlOf(context, snapshot),
    }),
  }),
});
