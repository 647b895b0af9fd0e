import { requirePermission } from "../../app/index.js";
import { deliveriesOfCells } from "../../delivery/index.js";
import { blameRow } from "../../history/index.js";
import { READS_ROWS } from "../cost.js";
import { builder } from "./builder.js";
import { shownEvent } from "./row-event.js";

builder.objectField("Row", "blame", (t) =>
  t.field({
    type: ["CellBlame"],
    description: "For each column, the change that gave it the value that this row has.",
    extensions: READS_ROWS,
    resolve: async ({ pipelineId, version, layout }, _args, context) => {
      requirePermission(context.viewer, "READ_ROWS");
      const { allowance, load } = context;
      const known = await load.history(pipelineId);
      const history =
        (version ?? 0) > known.newest.lastVersion ? await load.history(pipelineId, known.newest.number + 1) : known;
      const cells = await blameRow(history, version, layout.columns, allowance.signal());
      let deliveries: ReturnType<typeof deliveriesOfCells> | undefined;
      return cells.map(({ column, event }, at) => ({
        column: column.name,
        event: event && shownEvent(history, event),
        async delivery() {
          deliveries ??= allowance.inTurn(() => deliveriesOfCells(history, version ?? 0, cells));
          return (await deliveries)[at] ?? null;
        },
      }));
    },
  }),
);

builder.objectType("CellBlame", {
  description: "The change that gave a cell its value.",
  fields: (t) => ({
    column: t.exposeString("column", { description: "The column's name." }),
    event: t.expose("event", {
      type: "RowEvent",
      nullable: true,
      description:
        "Null if it was pruned, or the row never came from the source. A value that came without a change, in an ignored column or by losing its column, has an UPDATE with no outcome.",
    }),
    delivery: t.field({
      type: "DeliveredChange",
      nullable: true,
      description:
        "The first delivered change that carried the value, with who let it through: a later change of the row, if one overtook `event`. Null if none has, if the destination had the value already, or if it was pruned.",
      resolve: ({ delivery }) => delivery(),
    }),
  }),
});
