import { pauseSchedule, queueSync, restoreSnapshot, revertRun, stopRun } from "../../app/index.js";
import { RowtrailError } from "../../base/index.js";
import type { GivenMoment } from "../../history/index.js";
import { builder } from "./builder.js";
import { changePipeline, mutate, pipelineArg, runArg } from "./payloads.js";
import { ticketArg, withdrawable } from "./waiting.js";

function eitherOf(...moments: (GivenMoment | null | undefined)[]): GivenMoment {
  const [moment, ...more] = moments.filter((each) => each !== null && each !== undefined);
  if (moment !== undefined && more.length === 0) return moment;
  throw new RowtrailError("BAD_USAGE", "Give either `at` or `snapshot`, and not both.");
}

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
      "Plans the destination, or some keys of it, back to a snapshot, as a held run, and pauses the schedule. Give either `at` or `snapshot`.",
    args: {
      pipeline: pipelineArg(t.arg),
      at: t.arg({
        type: "Moment",
        description: "Any moment that row history covers. A time means the last snapshot sealed by then.",
      }),
      snapshot: t.arg.int({
        description: "A snapshot's number, or 0 for the destination as it was before the first delivery.",
      }),
      keys: t.arg({ type: ["RowKey"], description: "Only these rows. Omitted means the whole destination." }),
      ticket: ticketArg(t.arg),
    },
    resolve: (_root, { pipeline, at, snapshot, keys, ticket }, context) => {
      const request = { keys: keys?.map((value) => ({ value })) };
      return mutate(context, () =>
        withdrawable(context, ticket, (options) =>
          restoreSnapshot(context, pipeline, { ...request, ...options, at: eitherOf(at, snapshot) }),
        ),
      );
    },
  }),
  revertRun: t.field({
    type: "RunPayload",
    description:
      "Plans to undo what a run delivered, as a held run, and pauses the schedule. Later changes are kept: a row that can't be put back without losing one is WITHHELD, with the reason.",
    args: { run: runArg(t.arg), ticket: ticketArg(t.arg) },
    resolve: (_root, { run, ticket }, context) =>
      mutate(context, () => withdrawable(context, ticket, (options) => revertRun(context, run, options))),
  }),
}));
