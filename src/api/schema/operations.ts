import { requireRestorable, restore } from "../../audit/index.js";
import { cancelRun, readRun } from "../../runs/index.js";
import { setSchedulePaused, triggerSync } from "../../worker/index.js";
import { encodeKey, requireConfig, requirePipeline, requireRun } from "../lookups.js";
import { builder } from "./builder.js";
import { changePipeline, mutate, pipelineArg, runArg } from "./payloads.js";

builder.mutationFields((t) => ({
  triggerSync: t.field({
    type: "RunPayload",
    description:
      "Queues a run and returns at once. A run already waiting is returned instead of a second, and takes on `reconcile`.",
    args: {
      pipeline: pipelineArg(t.arg),
      reconcile: t.arg.boolean({ description: "Read the destination even if nothing shows a change there." }),
    },
    resolve: (_root, { pipeline, reconcile }, context) =>
      mutate(context, "OPERATE", async (triggeredBy) => {
        const config = await requireConfig(context, await requirePipeline(context, pipeline));
        return triggerSync(context.store, config, { triggeredBy, reconcile: reconcile ?? false });
      }),
  }),
  cancelRun: t.field({
    type: "RunPayload",
    description:
      "Cancels a queued run at once. A running one is asked to stop, and may still be RUNNING in the result.",
    args: { run: runArg(t.arg) },
    resolve: (_root, { run }, context) =>
      mutate(context, "OPERATE", async (by) => {
        const { id } = await requireRun(context, run);
        await cancelRun(context.store.sql, id, by);
        return readRun(context.store.sql, id);
      }),
  }),
  setSchedulePaused: t.field({
    type: "PipelinePayload",
    description: "Pauses or resumes a pipeline's schedule. `triggerSync` works either way.",
    args: {
      pipeline: pipelineArg(t.arg),
      paused: t.arg.boolean({ required: true, description: "False resumes." }),
    },
    resolve: (_root, { pipeline, paused }, context) =>
      changePipeline(context, "OPERATE", pipeline, ({ id }, by) => setSchedulePaused(context.store, id, paused, by)),
  }),
  restoreSnapshot: t.field({
    type: "RunPayload",
    description:
      "Plans the destination, or some keys of it, back to a snapshot, as a held run, and pauses the schedule.",
    args: {
      pipeline: pipelineArg(t.arg),
      snapshot: t.arg.int({
        required: true,
        description: "The number of a retained snapshot, or 0 for the destination as it was before the first delivery.",
      }),
      keys: t.arg({ type: ["RowKey"], description: "Only these rows. Omitted means the whole destination." }),
    },
    resolve: (_root, args, context) =>
      mutate(context, "ADMINISTER", async (by) => {
        const pipeline = await requirePipeline(context, args.pipeline);
        const config = await requireConfig(context, pipeline);
        const { snapshot } = args;
        const keyed = await requireRestorable(context.db, pipeline.id, snapshot);
        const history = await context.load.history(pipeline.id, keyed.number);
        const keys = args.keys?.map((key) => encodeKey(history, key, keyed.number));
        return restore(context.store, config, { snapshot, keys, by, signal: context.stopping });
      }),
  }),
}));
