import { sees, storedPipeline, storedRun } from "../../app/index.js";
import type { EventType, PipelineEvent } from "../../audit/index.js";
import { quote, RowtrailError } from "../../base/index.js";
import type { DecisionEvent } from "../../delivery/index.js";
import type { Pipeline } from "../../history/index.js";
import { newestPosition } from "../../store/index.js";
import type { Context } from "../context.js";
import type { Published } from "../live/mailbox.js";
import { stoppable } from "../live/stoppable.js";
import { keptBytes } from "../weights.js";
import { builder } from "./builder.js";
import { positionOf } from "./event.js";

type Optional = string | null | undefined;

/** What the viewer may see of a feed. Each item is resolved with the loaders that came with it. */
function visible<T extends { pipelineId: number }>(
  context: Context,
  follow: (signal: AbortSignal) => AsyncIterable<Published<T>>,
  groupId?: number,
): AsyncIterable<T> {
  const { viewer } = context;
  context.keepOpen?.();
  return stoppable(async function* (signal) {
    for await (const { item, load } of follow(signal)) {
      if (viewer.pipelines || groupId !== undefined) {
        const pipeline = await load.pipeline(item.pipelineId);
        if (!sees(viewer, pipeline) || (groupId !== undefined && (pipeline.groupId ?? pipeline.id) !== groupId))
          continue;
      }
      context.renew(load);
      context.allowance.expect(keptBytes(item));
      yield item;
      // The next item is asked for once this one is sent.
      context.account.settle();
    }
  });
}

async function pipelineOf(context: Context, name: Optional): Promise<Pipeline | undefined> {
  return typeof name === "string" ? storedPipeline(context, name) : undefined;
}

async function followEvents(context: Context, args: { pipeline?: Optional; after?: Optional }, types?: EventType[]) {
  const after = (await positionOf(context.db, args.after)) ?? (await newestPosition(context.db));
  const pipeline = await pipelineOf(context, args.pipeline);
  // A group's tables come and go, so each event is looked at.
  const [pipelineId, groupId] = pipeline?.isGroup ? [undefined, pipeline.id] : [pipeline?.id, undefined];
  return visible<PipelineEvent>(
    context,
    (signal) => context.live.events({ pipelineId, types, after }, signal),
    groupId,
  );
}

builder.subscriptionFields((t) => {
  const pipeline = () =>
    t.arg.string({
      description: "Only this pipeline, or this group with its tables. Omitted means all that the token may see.",
    });
  const after = () => t.arg.string({ description: "The last cursor that the client got. Omitted means from now on." });
  return {
    syncProgress: t.field({
      type: "SyncProgress",
      description:
        "Starts with the present state: that of `run`, or else of each run that is queued or running. With `run`, completes when the run ends or is held. States that pass quickly may be skipped. A group's run sums up its tables.",
      args: { pipeline: pipeline(), run: t.arg.id({ description: "Only this run." }) },
      subscribe: async (_root, args, context) => {
        const named = await pipelineOf(context, args.pipeline);
        const run = typeof args.run === "string" ? await storedRun(context, args.run) : undefined;
        if (run && named && (run.pipeline.groupId ?? run.pipelineId) !== (named.groupId ?? named.id)) {
          throw new RowtrailError("RUN_NOT_FOUND", `That pipeline has no run ${quote(run.id)}. Give only \`run\`.`);
        }
        return visible(context, (signal) =>
          context.live.progress(run ? { runId: run.id } : { pipelineId: named?.id }, signal),
        );
      },
      resolve: (run) => run,
    }),
    gateDecisions: t.field({
      type: "GateDecision",
      description: "Each decision as it is made. With `after`, first replays what was missed: each once, in order.",
      args: { pipeline: pipeline(), after: after() },
      subscribe: (_root, args, context) => followEvents(context, args, ["GateDecided"]),
      resolve: (event) => event as DecisionEvent,
    }),
    pipelineEvents: t.field({
      type: "PipelineEvent",
      description: "Each event as it is appended. With `after`, first replays what was missed: each once, in order.",
      args: { pipeline: pipeline(), after: after() },
      subscribe: (_root, args, context) => followEvents(context, args),
      resolve: (event) => event,
    }),
  };
});
