import { pauseSchedule, queueSync, restoreSnapshot, stopRun } from "../../app/index.js";
import { builder } from "./builder.js";
import { changePipeline, mutate, pipelineArg, runArg } from "./payloads.js";

builder.mutationFields((t) => ({
  triggerSync: t.field({
    type: "RunPayload",
    description:
      "Queues a run and returns at once. A run already waiting is returned instead of a second, and takes on `reconcile`. Naming a table queues its group's run.",
    args: {
      pipeline: pipelineArg(t.arg),
      reconcile: t.arg.boolean({
        description: "Read the whole source and destination even if nothing shows a change there.",
      }),
    },
    resolve: (_root, { pipeline, reconcile }, context) =>
      mutate(context, () => queueSync(context, pipeline, { reconcile: reconcile ?? false })),
  }),
  cancelRun: t.field({
    type: "RunPayload",
    description:
      "Cancels a queued run at once. A running one is asked to stop, and may still be RUNNING in the result.",
    args: { run: runArg(t.arg) },
    resolve: (_root, { run }, context) => mutate(context, () => stopRun(context, run)),
  }),
  setSchedulePaused: t.field({
    type: "PipelinePayload",
    description:
      "Pauses or resumes a pipeline's schedule, which for a table is its group's. `triggerSync` works either way.",
    args: {
      pipeline: pipelineArg(t.arg),
      paused: t.arg.boolean({ required: true, description: "False resumes." }),
    },
    resolve: (_root, { pipeline, paused }, context) =>
      changePipeline(context, () => pauseSchedule(context, pipeline, paused)),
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
    resolve: (_root, { pipeline, snapshot, keys }, context) => {
      const request = { snapshot, keys: keys?.map((value) => ({ value })), signal: context.stopping };
      return mutate(context, () => restoreSnapshot(context, pipeline, request));
    },
  }),
}));
