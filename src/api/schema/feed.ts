import { feedCursor, feedPlace, keysOfRow, permitted, requirePermission, tablePicker } from "../../app/index.js";
import { deliveredChanges, deliveredFor, feedStart } from "../../delivery/index.js";
import { LOG_START, type LogPlace, openHistory, placeAfter } from "../../history/index.js";
import { newestPosition } from "../../store/index.js";
import { type FedChange, followDeliveries } from "../live/feed.js";
import { stoppable } from "../live/stoppable.js";
import { FEEDS_MANY } from "../prepared.js";
import { builder } from "./builder.js";
import { connectionOf, pageArgs, pageSize, rowPage } from "./connections.js";
import { pipelinesArg } from "./row-event.js";

builder.objectType("DeliveredChange", {
  description: "A change as it reached the destination; for a pipeline without one, as the gate passed it.",
  fields: (t) => ({
    cursor: t.string({
      description: "Pass it to either `deliveredChanges` as `after` to get the later ones.",
      resolve: ({ place }) => feedCursor(place),
    }),
    at: t.field({ type: "DateTime", description: "When it arrived.", resolve: ({ arrival }) => arrival.deliveredAt }),
    pipeline: t.field({
      type: "Pipeline",
      description: "Whose change it is.",
      resolve: ({ known, arrival }, _args, { load }) => known?.pipeline ?? load.pipeline(arrival.pipelineId),
    }),
    change: t.field({
      type: "Change",
      description: "What was written. Its `before` is what the destination was last given or seen to have.",
      resolve: (shown) => shown,
    }),
    run: t.field({
      type: "Run",
      description: "The run that delivered it.",
      resolve: ({ known, arrival }, _args, { load }) => known?.run ?? load.run(arrival.runId),
    }),
    decision: t.field({
      type: "GateDecision",
      nullable: true,
      description: "The approval, by the policy or a person. Null without a gate.",
      resolve: ({ known, decisionId }, _args, { load }) =>
        decisionId === null ? null : (known?.decision ?? load.decision(decisionId)),
    }),
    restore: t.exposeBoolean("restore", { description: "Whether a restore or a revert wrote it, and not a sync." }),
  }),
});

const DeliveredChangeConnection = connectionOf("DeliveredChange");

builder.objectField("Pipeline", "deliveredChanges", (t) =>
  t.field({
    type: DeliveredChangeConnection,
    description:
      "What reached the destination, restores too, in the order of arrival, from where history starts. Polling with the last cursor never skips or repeats; one from before pruned changes gives CURSOR_EXPIRED.",
    args: {
      key: t.arg({ type: "RowKey", description: "Only this row: all that is still kept of it, however old." }),
      ...pageArgs(t.arg),
    },
    resolve: async ({ id }, args, context) => {
      requirePermission(context.viewer, "READ_ROWS");
      const { db, allowance } = context;
      const [size, through] = [pageSize(args.first), await newestPosition(db)];
      const key = args.key ?? undefined;
      const after = feedPlace(args.after, through) ?? (key === undefined ? await feedStart(db, id) : LOG_START);
      const range = { after, through, batchSize: size + 2, signal: allowance.signal() };
      async function* ofRow(value: NonNullable<typeof key>) {
        // A history that was opened earlier might not reach as far as `through`.
        const history = await openHistory(db, id);
        if (history.newest.number > 0) yield* deliveredFor(history, await keysOfRow(history, { value }), range);
      }
      const changes = key === undefined ? deliveredChanges(db, [id], range) : ofRow(key);
      const page = await rowPage(context, changes, size, (change) => change);
      const cursorOf = ({ place }: { place: LogPlace }) => feedCursor(place);
      return { ...page, cursorOf, resumeAt: feedCursor(page.hasMore ? after : placeAfter(through)) };
    },
  }),
);

builder.subscriptionField("deliveredChanges", (t) =>
  t.field({
    type: "DeliveredChange",
    description:
      "Each once and in order, from a cursor or from now. They are read as the client takes them, so it can't fall too far behind.",
    args: {
      pipelines: pipelinesArg(t.arg),
      after: t.arg.string({ description: "The last cursor that the client got. Omitted means from now on." }),
    },
    extensions: FEEDS_MANY,
    subscribe: async (_root, args, context): Promise<AsyncIterable<FedChange>> => {
      const reader = permitted(context, "READ_ROWS");
      const newest = await newestPosition(context.db);
      const after = feedPlace(args.after, newest) ?? placeAfter(newest);
      const pick = await tablePicker(reader, args.pipelines);
      const ids = pick(await context.load.pipelines()).map(({ id }) => id);
      // An event stream can only be cut once it has begun, so an expired cursor is refused here.
      await deliveredChanges(context.db, ids, { after, through: newest, batchSize: 2 }).next();
      context.keepOpen?.();
      return stoppable((signal) => followDeliveries(context, pick, after, signal));
    },
    resolve: (change) => change,
  }),
);
