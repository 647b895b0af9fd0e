import { labelSnapshot, setRetention } from "../../app/index.js";
import { RowtrailError } from "../../base/index.js";
import { pastRetention, retainedSnapshots } from "../../history/index.js";
import { READS_STORE } from "../cost.js";
import { builder } from "./builder.js";
import { changePipeline, pipelineArg } from "./payloads.js";

builder.objectType("Retention", {
  description: "What a pipeline keeps.",
  fields: (t) => ({
    snapshots: t.exposeInt("retention", { description: "How many snapshots, apart from kept and pinned ones." }),
    historyDays: t.exposeInt("historyDays", {
      nullable: true,
      description: "For how many days a superseded row version is kept. Null is for ever.",
    }),
    keep: t.expose("keep", {
      type: "KeepPolicy",
      nullable: true,
      description: "Which ends of days and months are kept as well.",
    }),
    wouldPurge: t.field({
      type: ["Snapshot"],
      description: "The snapshots that `setRetention` or unpinning would purge, oldest first.",
      args: {
        snapshots: t.arg.int({ description: "The number to try. Default: the present one." }),
        unpinning: t.arg.int({ description: "The number of a snapshot to take as unpinned." }),
      },
      extensions: READS_STORE,
      resolve: async ({ id, keep, retention }, args, { db }) => {
        const snapshots = args.snapshots ?? retention;
        if (snapshots < 1) throw new RowtrailError("BAD_RETENTION", "Keep at least 1 snapshot.");
        const retained = await retainedSnapshots(db, id);
        const tried = retained.map((each) => (each.number === args.unpinning ? { ...each, label: null } : each));
        return pastRetention(tried, { retention: snapshots, keep });
      },
    }),
  }),
});

builder.objectType("KeepPolicy", {
  description: "Keeps the last snapshot of each recent day and month.",
  fields: (t) => ({
    daily: t.exposeInt("daily", { description: "For how many days." }),
    monthly: t.exposeInt("monthly", { description: "For how many months." }),
    timezone: t.exposeString("timezone", { description: "Where days and months end." }),
  }),
});

builder.mutationFields((t) => ({
  setRetention: t.field({
    type: "PipelinePayload",
    description:
      "Purges at once what is past the new limit. Holds until set again, here or by editing the configured value.",
    args: {
      pipeline: pipelineArg(t.arg),
      snapshots: t.arg.int({ description: "How many snapshots to keep. Omitted means unchanged." }),
      historyDays: t.arg.int({ description: "Days of row history to keep. Omitted means unchanged; null, for ever." }),
    },
    resolve: (_root, { pipeline, snapshots, historyDays }, context) =>
      changePipeline(context, () =>
        setRetention(context, pipeline, { snapshots: snapshots ?? undefined, historyDays }),
      ),
  }),
  pinSnapshot: t.field({
    type: "PipelinePayload",
    description: "A pinned snapshot is never purged. Unpinning purges at once what is then past retention.",
    args: {
      pipeline: pipelineArg(t.arg),
      snapshot: t.arg.int({ required: true, description: "The snapshot's number." }),
      label: t.arg.string({ description: "Why it is kept. A null or omitted label unpins." }),
    },
    resolve: (_root, { pipeline, snapshot, label }, context) =>
      changePipeline(context, () => labelSnapshot(context, pipeline, snapshot, label ?? null)),
  }),
}));
