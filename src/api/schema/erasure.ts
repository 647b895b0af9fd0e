import { eraseByKey, readmitByKey } from "../../app/index.js";
import type { Erased } from "../../audit/index.js";
import { counted } from "../../base/index.js";
import { builder } from "./builder.js";
import { changePipeline, pipelineArg } from "./payloads.js";
import { ticketArg, withdrawable } from "./waiting.js";

builder.objectType("Erasure", {
  description: "What an erasure removed, or in a dry run would remove. With `related`, in all tables together.",
  fields: (t) => ({
    versions: t.exposeInt("versions", { description: "How many row versions." }),
    planEntries: t.exposeInt("planEntries", { description: "How many planned changes." }),
    notes: t.exposeInt("notes", { description: "How many error texts, comments and reasons." }),
    copies: t.exposeInt("copies", { description: "How many rows that were copied at adoption or for a cascade." }),
    repeated: t.exposeBoolean("repeated", { description: "Whether the key had been erased before." }),
    destinationRows: t.exposeInt("destinationRows", {
      nullable: true,
      description: "How many rows of the destination. Null with `keepDestination`, or without a destination.",
    }),
    tables: t.field({
      type: ["ErasedTable"],
      description: "With `related`: the tables that have rows to erase, the named one first.",
      resolve: ({ tables }) => tables ?? [],
    }),
    cascades: t.stringList({
      description: "In a dry run: what the destination's foreign keys would do besides, as `cascades` allows.",
      resolve: ({ cascades = [] }) =>
        cascades.map(({ table, action, rows }) => `${counted(rows, "row")} of ${table} ${action}`),
    }),
    warnings: t.stringList({
      description: "With `related`: why it may take more than was meant, or less.",
      resolve: ({ warnings }) => warnings ?? [],
    }),
  }),
});

builder.objectType("ErasedTable", {
  description: "One table's share of an erasure.",
  fields: (t) => ({
    pipeline: t.exposeString("pipeline", { description: "The table's name." }),
    rows: t.exposeInt("rows", { description: "How many rows, including those that the source has deleted." }),
    presentRows: t.exposeInt("presentRows", { description: "How many of them the newest snapshot has." }),
    tableRows: t.exposeInt("tableRows", { description: "How many rows that snapshot has in all." }),
    through: t.exposeStringList("through", { description: "The foreign keys that led to them, as TABLE.COLUMN." }),
  }),
});

const AgreedRows = builder.inputType("AgreedRows", {
  description: "One of a dry run's `Erasure.tables`.",
  fields: (t) => ({
    pipeline: t.string({ required: true, description: "The table's name." }),
    rows: t.int({ required: true, description: "How many of its rows may be erased." }),
  }),
});

builder.mutationFields((t) => ({
  eraseRow: t.field({
    type: "PipelinePayload",
    description:
      "Removes a key and all its values from the store, for good, deletes its row in the destination, and keeps later syncs from storing or delivering it. If the destination refuses, `userErrors` says so, and each sync tries again.",
    args: {
      pipeline: pipelineArg(t.arg),
      key: t.arg({ type: "RowKey", required: true, description: "The row's key." }),
      reason: t.arg.string({
        required: true,
        description: "Why. It is recorded, so leave the row's values out of it.",
      }),
      keepDestination: t.arg.boolean({ description: "Leave the destination's row until the source deletes it." }),
      related: t.arg.boolean({
        description:
          "In a group, also erase the rows that have ever referred to it, at any depth. Try it with `dryRun` first.",
      }),
      notThrough: t.arg.stringList({ description: "Foreign keys that `related` isn't to follow, as TABLE.COLUMN." }),
      agreed: t.arg({
        type: [AgreedRows],
        description: "With `related`: what a dry run showed. If there is more by now, nothing is erased.",
      }),
      dryRun: t.arg.boolean({ description: "Change nothing, and only fill in `erasure`." }),
      ticket: ticketArg(t.arg),
    },
    resolve: async (_root, args, context) => {
      let erasure: Erased | undefined;
      const payload = await changePipeline(context, async () => {
        const result = await withdrawable(context, args.ticket, (options) =>
          eraseByKey(context, args.pipeline, {
            key: { value: args.key },
            reason: args.reason,
            keepDestination: args.keepDestination ?? false,
            related: args.related ?? false,
            notThrough: args.notThrough ?? undefined,
            agreed: args.agreed ?? undefined,
            dryRun: args.dryRun ?? false,
            ...options,
          }),
        );
        erasure = result.erasure;
        return result.pipeline;
      });
      return { ...payload, erasure };
    },
  }),
  readmitRow: t.field({
    type: "PipelinePayload",
    description: "Lets later syncs store and deliver an erased key again. Its history stays erased.",
    args: {
      pipeline: pipelineArg(t.arg),
      key: t.arg({ type: "RowKey", required: true, description: "The erased key." }),
    },
    resolve: (_root, { pipeline, key }, context) =>
      changePipeline(context, () => readmitByKey(context, pipeline, { key: { value: key }, signal: context.stopping })),
  }),
}));
