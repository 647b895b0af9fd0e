// An erasure, a restore or a revert that waits its turn lives only in the server that was asked, and is withdrawn there.
import type { ArgBuilder } from "@pothos/core";
import { permitted, storedPipeline } from "../../app/index.js";
import { RowtrailError } from "../../base/index.js";
import type { WorkOptions } from "../../runs/index.js";
import type { Context } from "../context.js";
import { builder, type Types } from "./builder.js";
import { changePipeline, pipelineArg } from "./payloads.js";

export const ticketArg = (arg: ArgBuilder<Types>) =>
  arg.string({ description: "A text of your choice, new for each request, by which `withdrawRequest` finds it." });

/** It can be withdrawn from the start of its wait until its turn, so never when some of it is done. */
export async function withdrawable<T>(
  { viewer, stopping, waiting }: Context,
  ticket: string | null | undefined,
  work: (options: WorkOptions) => Promise<T>,
): Promise<T> {
  const request = { by: viewer.id, ticket, withdrawal: new AbortController() };
  const stop = () => request.withdrawal.abort(stopping.reason);
  const { signal } = request.withdrawal;
  stopping.addEventListener("abort", stop);
  try {
    stopping.throwIfAborted();
    return await work({
      signal,
      onWait: () => void waiting.add(request),
      async onTurn() {
        waiting.delete(request);
        signal.throwIfAborted();
      },
    });
  } finally {
    waiting.delete(request);
    stopping.removeEventListener("abort", stop);
  }
}

builder.mutationFields((t) => ({
  withdrawRequest: t.field({
    type: "PipelinePayload",
    description:
      "Withdraws your own `eraseRow`, `restoreSnapshot` or `revertRun` that waits its turn in this server, which is then refused with WITHDRAWN. If none waits here, this is refused with NOT_WAITING.",
    args: {
      pipeline: pipelineArg(t.arg),
      ticket: t.arg.string({ required: true, description: "The one that the request was given." }),
    },
    resolve: (_root, { pipeline: name, ticket }, context) =>
      changePipeline(context, async () => {
        const pipeline = await storedPipeline(permitted(context, "ADMINISTER"), name);
        const found = [...context.waiting].filter((each) => each.by === context.viewer.id && each.ticket === ticket);
        if (found.length === 0)
          throw new RowtrailError("NOT_WAITING", "It has begun, has ended, or was sent to another server.");
        for (const { withdrawal } of found)
          withdrawal.abort(new RowtrailError("WITHDRAWN", "It was withdrawn before its turn came. Nothing was done."));
        return pipeline;
      }),
  }),
}));
