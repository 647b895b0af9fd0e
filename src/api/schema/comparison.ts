import { requirePermission } from "../../app/index.js";
import {
  compare,
  comparedChanges,
  comparedColumns,
  comparedStats,
  diffOf,
  layoutAt,
  requireSnapshot,
} from "../../history/index.js";
import { READS_ROWS } from "../cost.js";
import { cursorNumber, writeCursor } from "../cursors.js";
import { builder, type ShownChange } from "./builder.js";
import { changeFilter, changeFilterArgs } from "./change.js";
import { type Connection, connectionOf, pageArgs, pageSize, rowPage } from "./connections.js";

const ChangeConnection = connectionOf("Change");

builder.objectField("Pipeline", "compare", (t) =>
  t.field({
    type: "Comparison",
    description: "Any two retained snapshots, in either direction.",
    args: {
      from: t.arg.int({ required: true, description: "The number of the snapshot that gives `before`." }),
      to: t.arg.int({ required: true, description: "The number of the snapshot that gives `after`." }),
    },
    extensions: { cost: 5_000 },
    resolve: async ({ id }, args, { db, load }) => {
      const [from, to] = [await requireSnapshot(db, id, args.from), await requireSnapshot(db, id, args.to)];
      return compare(await load.history(id, Math.max(from.number, to.number)), from, to);
    },
  }),
);

builder.objectField("Snapshot", "diff", (t) =>
  t.field({
    type: "Comparison",
    description: "Against the snapshot before it, even if that one is purged.",
    resolve: async (snapshot, _args, { load }) =>
      diffOf(await load.history(snapshot.pipelineId, snapshot.number), snapshot),
  }),
);

builder.objectType("Comparison", {
  description: "What differs between two snapshots, under the later one's hashing rules.",
  fields: (t) => ({
    stats: t.field({
      type: "ChangeStats",
      description: "All its changes, counted.",
      extensions: READS_ROWS,
      resolve: (comparison, _args, { allowance }) => comparedStats(comparison, allowance.signal()),
    }),
    columnChanges: t.field({
      type: ["ColumnChange"],
      description: "The columns that were added, dropped or retyped.",
      resolve: comparedColumns,
    }),
    changes: t.field({
      type: ChangeConnection,
      description: "Each key that differs, once.",
      args: { ...changeFilterArgs(t.arg), ...pageArgs(t.arg) },
      resolve: async (comparison, args, context): Promise<Connection<ShownChange & { id: number }>> => {
        requirePermission(context.viewer, "READ_ROWS");
        const { history, older, newer } = comparison;
        const [list, size] = [`changes ${history.pipelineId} ${older.number} ${newer.number}`, pageSize(args.first)];
        const changes = comparedChanges(comparison, {
          ...changeFilter(args),
          afterId: cursorNumber(list, args.after),
          batchSize: size + 1,
          signal: context.allowance.signal(),
        });
        const layout = layoutAt(history, newer.number);
        const page = await rowPage(context, changes, size, ({ id, change }) => ({ id, change, layout }));
        return { ...page, cursorOf: ({ id }) => writeCursor(list, id) };
      },
    }),
  }),
});
