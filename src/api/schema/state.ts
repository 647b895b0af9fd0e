import { requirePermission } from "../../app/index.js";
import { compareStates, countStateRows, groupStateAt, reachOf, stateAt, stateInGroup } from "../../audit/index.js";
import { filterOn, type GivenMoment, lastErasure, layoutAt } from "../../history/index.js";
import { groupSnapshotAt } from "../../runs/index.js";
import type { Context } from "../context.js";
import { LISTS_PIPELINES, READS_ROWS, READS_STORE } from "../cost.js";
import { stateUrl } from "../csv-urls.js";
import { builder, type ShownState } from "./builder.js";
import { pageArgs, pageSize } from "./connections.js";
import { filterArg, rowFilter, sideArg } from "./filter.js";
import { historyOf, RowConnection, rowAt, rowsOf } from "./row.js";
import { columnsAt } from "./snapshot.js";

/** A label is free text, which a monitor mustn't be able to guess at. */
function allowed<Moment extends GivenMoment | undefined>({ viewer }: Context, at: Moment): Moment {
  if (typeof at === "object" && "label" in at) requirePermission(viewer, "READ_ROWS");
  return at;
}

const AT = "Default: the newest. For the destination, a snapshot lasts until the next one is sealed.";

builder.objectField("Pipeline", "state", (t) =>
  t.field({
    type: "TableState",
    description: "The table at any moment that history covers, whether or not its snapshot is retained.",
    args: { at: t.arg({ type: "Moment", description: AT }), side: sideArg(t.arg) },
    extensions: READS_STORE,
    resolve: ({ id }, { at, side }, context) =>
      stateAt(context.db, id, allowed(context, at ?? undefined), side ?? "SOURCE"),
  }),
);

builder.objectField("Group", "state", (t) =>
  t.field({
    type: ["GroupTableState"],
    description: "Each table at one moment of the group. A table that joined later is left out.",
    args: { at: t.arg({ type: "Moment", description: AT }), side: sideArg(t.arg) },
    extensions: { ...LISTS_PIPELINES, cost: 5_000 },
    resolve: async ({ id: groupId }, { at, side }, context) => {
      const { tables } = await groupStateAt(context.db, groupId, allowed(context, at ?? undefined), side ?? "SOURCE");
      return tables.flatMap(({ state }) => (state ? [{ groupId, ...state }] : []));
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

/** The same side of the same table at another moment. */
async function otherState(
  { db, load }: Context,
  { snapshot: { pipelineId }, destination, groupId }: ShownState,
  at: GivenMoment,
) {
  const side = destination ? "DESTINATION" : "SOURCE";
  if (groupId === undefined) return stateAt(db, pipelineId, at, side);
  const tables = await load.tableSnapshots({ groupId, number: await groupSnapshotAt(db, groupId, at) });
  const table = tables.find(({ pipeline }) => pipeline.id === pipelineId);
  return table && stateInGroup(db, table, at, side);
}

builder.objectType("TableState", {
  description: "A table at one moment.",
  fields: (t) => {
    const where = filterArg(t.arg, "Only the rows that match.");
    return {
      snapshotNumber: t.int({
        description: "The number of the table's own snapshot. For the destination, the one that gives its columns.",
        resolve: ({ snapshot }) => snapshot.number,
      }),
      snapshot: t.expose("snapshot", { type: "Snapshot", description: "That snapshot, retained or purged." }),
      revision: t.string({
        description: "While this stays the same, so do its rows, and a client needn't read them again.",
        extensions: READS_STORE,
        resolve: async ({ snapshot: { pipelineId, number, retained }, destination }, _args, { db }) =>
          [
            number,
            retained,
            destination?.at.getTime(),
            destination?.position,
            (await lastErasure(db, pipelineId))?.position,
          ].join(),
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
        resolve: (state, { key }, context) => rowAt(context, state, key),
      }),
      rows: t.field({
        type: RowConnection,
        description:
          "Its rows in the order of their keys as text. All the rows of a retained snapshot come in the order read.",
        args: { where, ...pageArgs(t.arg) },
        resolve: (state, { where, first, after }, context) =>
          rowsOf(context, state, { size: pageSize(first), after }, { where: rowFilter(where) }),
      }),
      rowCount: t.int({
        description: "How many rows it had, without any erased since.",
        args: { where },
        extensions: READS_ROWS,
        resolve: async (state, args, context) => {
          const where = rowFilter(args.where);
          // A count tells no values, unless it has a filter.
          const history = await (where
            ? historyOf(context, state)
            : context.load.history(state.snapshot.pipelineId, reachOf(state)));
          return countStateRows(history, state, { where, signal: context.allowance.signal() });
        },
      }),
      compare: t.field({
        type: "Comparison",
        description:
          "With the same side at another moment, earlier or later. Before it joined its group, a table had no rows.",
        args: { to: t.arg({ type: "Moment", required: true, description: "The moment that gives `after`." }) },
        extensions: { cost: 1_000 },
        resolve: async (state, { to }, context) => {
          const other = await otherState(context, state, allowed(context, to));
          const history = await context.load.history(
            state.snapshot.pipelineId,
            Math.max(reachOf(state), reachOf(other)),
          );
          return compareStates(history, state, other);
        },
      }),
      csvUrl: t.string({
        description: "The path on this server that streams it as CSV. It needs the same token.",
        args: { where },
        resolve: async (state, args, { load }) => {
          const { pipelineId, number } = state.snapshot;
          const [where, history] = [rowFilter(args.where), await load.history(pipelineId, number)];
          if (where) filterOn(history, where, layoutAt(history, number));
          return stateUrl((await load.pipeline(pipelineId)).name, state, where);
        },
      }),
    };
  },
});
