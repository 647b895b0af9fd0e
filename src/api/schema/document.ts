import { stringifyJson } from "../../rows/json.js";
import { renderDocument } from "../../sync/documents.js";
import { requirePermission } from "../access.js";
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
      extensions: { cost: 500 },
      resolve: (stored, _args, context) => {
        requirePermission(context.viewer, "READ_ROWS");
        const { allowance } = context;
        return allowance.inTurn(async () => {
          const pipeline = await context.load.pipeline(stored.pipelineId);
          const config = await findConfig(context, pipeline);
          const document = await renderDocument(context.db, { name: pipeline.name, config }, stored);
          allowance.spend(stringifyJson(document).length);
          return document;
        });
      },
    }),
  }),
});
