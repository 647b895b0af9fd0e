import { requirePermission } from "../../app/index.js";
import { renderDocument } from "../../delivery/index.js";
import { concealing } from "../../history/index.js";
import { READS_ROWS } from "../cost.js";
import { findConfig } from "../lookups.js";
import { builder } from "./builder.js";

builder.objectField("Run", "diffDocuments", (t) =>
  t.field({
    type: ["DiffDocument"],
    description: "The documents of what it delivered, oldest first.",
    resolve: ({ id }, _args, { load }) => load.documentsOfRun(id),
  }),
);

builder.objectType("DiffDocument", {
  description: "The record of one delivery, or of one part of a large one.",
  fields: (t) => ({
    uuid: t.exposeID("uuid", { description: "The same as in the diff destination." }),
    part: t.exposeInt("part", { description: "Its place among the delivery's documents, counting from 1." }),
    parts: t.exposeInt("parts", { description: "How many documents the delivery has." }),
    stats: t.expose("stats", { type: "ChangeStats", description: "The changes that it was made from." }),
    document: t.field({
      type: "JSON",
      nullable: true,
      description:
        "Its contents, through today's diff transformers, and without rows that were erased or pruned since.",
      extensions: { ...READS_ROWS, cost: 500 },
      resolve: async (stored, _args, context) => {
        requirePermission(context.viewer, "READ_ROWS");
        const pipeline = await context.load.pipeline(stored.pipelineId);
        const config = await findConfig(context, pipeline);
        const render = () => renderDocument(context.db, { name: pipeline.name, config }, stored);
        return config ? concealing(context.db, config, render) : render();
      },
    }),
  }),
});
