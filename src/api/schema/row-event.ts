import { encodeKey, requirePermission } from "../../app/index.js";
import { RowtrailError } from "../../base/index.js";
import {
  type History,
  idsBetween,
  layoutAt,
  type RowEventFilter,
  readPipeline,
  rowEvents,
} from "../../history/index.js";
import type { Context } from "../context.js";
import { badCursor, cursorNumber, cursorNumbers, writeCursor } from "../cursors.js";
import { builder } from "./builder.js";
import { changeFilter, changeFilterArgs, columnArg } from "./change.js";
import { connectionOf, pageArgs, pageSize, rowPage } from "./connections.js";
import { PlanStateType } from "./plan.js";

const RowEventConnection = connectionOf("RowEvent");

function eventPage(context: Context, history: History, size: number, filter: RowEventFilter) {
  const events = rowEvents(history, { ...filter, batchSize: size + 1, signal: context.allowance.signal() });
  const { pipelineId } = history;
  return rowPage(context, events, size, (event) => ({
    ...event,
    pipelineId,
    layout: layoutAt(history, event.snapshot),
  }));
}

function cursorExpired(): RowtrailError {
  return new RowtrailError(
    "CURSOR_EXPIRED",
    "Changes after that cursor were pruned by historyDays. Read the newest snapshot, and go on with `afterSnapshot`.",
  );
}

builder.objectFields("Pipeline", (t) => ({
  rowHistory: t.field({
    type: RowEventConnection,
    description: "What happened to one key, oldest first. Outlives purged snapshots.",
    args: {
      key: t.arg({ type: "RowKey", required: true, description: "The row's key." }),
      column: columnArg(t.arg),
      ...pageArgs(t.arg),
    },
    resolve: async ({ id }, args, context) => {
      requirePermission(context.viewer, "READ_ROWS");
      const [list, size] = [`history ${id}`, pageSize(args.first)];
      const filter = { ...changeFilter(args), afterId: cursorNumber(list, args.after) };
      const history = await context.load.history(id);
      const key = history.newest.number === 0 ? undefined : encodeKey(history, { value: args.key });
      const page = await eventPage(context, history, size, { ...filter, key });
      return { ...page, cursorOf: (event: { id: number }) => writeCursor(list, event.id) };
    },
  }),
  rowEvents: t.field({
    type: RowEventConnection,
    description:
      "What the source did, across all keys, oldest first. Polling with the last cursor never skips or repeats; a pruned one gives CURSOR_EXPIRED.",
    args: {
      afterSnapshot: t.arg.int({ description: "Only the changes of snapshots with a higher number." }),
      since: t.arg({ type: "DateTime", description: "Only those sealed at or after this time." }),
      until: t.arg({ type: "DateTime", description: "Only those sealed at or before this time." }),
      ...changeFilterArgs(t.arg),
      ...pageArgs(t.arg),
    },
    resolve: async ({ id }, args, context) => {
      requirePermission(context.viewer, "READ_ROWS");
      const [list, size] = [`row events ${id}`, pageSize(args.first)];
      // A cursor remembers how far pruning had come, or nobody could page through what survived it.
      const [afterId, prunedThen = 0] = cursorNumbers(list, args.after, 2);
      const history = await context.load.history(id);
      if ((afterId ?? 0) > history.newest.lastVersion) throw badCursor();
      const range = await idsBetween(history, {
        afterSnapshot: args.afterSnapshot ?? undefined,
        since: args.since ?? undefined,
        until: args.until ?? undefined,
      });
      const start = Math.max(afterId ?? 0, range.afterId);
      const page = await eventPage(context, history, size, { ...changeFilter(args), ...range, afterId: start });
      // Read last, so that pruning while the page was read is noticed too.
      const { prunedThrough } = await readPipeline(context.db, id);
      if (afterId !== undefined && prunedThrough > Math.max(start, prunedThen)) throw cursorExpired();
      const cursorOf = (event: { id: number }) => writeCursor(list, event.id, prunedThrough);
      const searched = Math.min(args.until ? range.throughId : Number.POSITIVE_INFINITY, history.newest.lastVersion);
      return { ...page, cursorOf, resumeAt: cursorOf({ id: page.hasMore ? start : Math.max(afterId ?? 0, searched) }) };
    },
  }),
}));

builder.objectType("RowEvent", {
  description: "A change that a snapshot sealed: what the source did, whether or not it was delivered.",
  fields: (t) => ({
    id: t.id({ description: "Unique in the store.", resolve: ({ pipelineId, id }) => `${pipelineId}-${id}` }),
    snapshotNumber: t.exposeInt("snapshot", { description: "The snapshot that first showed it, which may be purged." }),
    at: t.field({
      type: "DateTime",
      description: "When that snapshot was sealed.",
      resolve: async ({ pipelineId, snapshot }, _args, { load }) =>
        (await load.snapshot(pipelineId, snapshot)).createdAt,
    }),
    run: t.field({
      type: "Run",
      description: "The run that saw the change.",
      resolve: async ({ pipelineId, snapshot }, _args, { load }) =>
        load.run((await load.snapshot(pipelineId, snapshot)).runId),
    }),
    change: t.field({
      type: "Change",
      description: "What changed.",
      resolve: (shown) => shown,
    }),
    outcome: t.field({
      type: "Outcome",
      nullable: true,
      description:
        "What became of it, on whichever run. Null without a destination, or when it was overtaken before delivery.",
      resolve: ({ pipelineId, id }, _args, { load }) => load.outcome(pipelineId, id),
    }),
  }),
});

builder.objectType("Outcome", {
  description: "What became of a change on its way to the destination.",
  fields: (t) => ({
    state: t.expose("state", { type: PlanStateType, description: "Where it stands." }),
    decision: t.field({
      type: "GateDecision",
      nullable: true,
      description: "The decision that put it there, by the policy or a person.",
      resolve: ({ decisionId }, _args, { load }) => (decisionId === null ? null : load.decision(decisionId)),
    }),
    deliveredAt: t.expose("deliveredAt", { type: "DateTime", nullable: true, description: "When it arrived." }),
  }),
});
