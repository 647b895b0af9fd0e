import type { ArgBuilder } from "@pothos/core";
import { encodeKey, keysOfRow, permitted, requirePermission, rowsRelatedTo, tablePicker } from "../../app/index.js";
import { relatedStory } from "../../audit/index.js";
import { RowtrailError } from "../../base/index.js";
import {
  comparePlaces,
  type History,
  idsBetween,
  type LogPlace,
  layoutAt,
  listPipelines,
  type Pipeline,
  placeAfter,
  prunedSince,
  type RowEvent,
  readPipeline,
  rowEvents,
  rowStory,
  type SealedChange,
  sealedChanges,
} from "../../history/index.js";
import type { Json } from "../../rows/index.js";
import { newestPosition } from "../../store/index.js";
import type { Context } from "../context.js";
import { badCursor, cursorNumber, cursorNumbers, writeCursor } from "../cursors.js";
import { builder, type Objects, type Types } from "./builder.js";
import { changeFilter, changeFilterArgs, columnArg } from "./change.js";
import { type Connection, connectionOf, pageArgs, pageSize, rowPage } from "./connections.js";
import { sideFilterArgs, sideFilters } from "./filter.js";
import { PlanStateType } from "./plan.js";

const RowEventConnection = connectionOf("RowEvent");

export const pipelinesArg = (arg: ArgBuilder<Types>) =>
  arg.stringList({
    description: "Only these pipelines, and these groups' tables. Omitted means all that the token may see.",
  });

export function shownEvent(history: History, event: RowEvent): Objects["RowEvent"] {
  const { id, snapshot, change, bytes } = event;
  return { id, snapshot, change, bytes, pipelineId: history.pipelineId, layout: layoutAt(history, snapshot) };
}

type ShownSealed = Objects["RowEvent"] & { place: LogPlace };

const shownSealed = (event: SealedChange): ShownSealed => ({ ...shownEvent(event.history, event), place: event.place });

const paced = ({ allowance }: Context, size: number) => ({ batchSize: size + 1, signal: allowance.signal() });

function cursorExpired(advice: string): RowtrailError {
  return new RowtrailError("CURSOR_EXPIRED", `Changes after that cursor were pruned by historyDays. ${advice}`);
}

interface StoryArgs {
  key: Json;
  column?: string | null;
  notThrough?: string[] | null;
  first?: number | null;
  after?: string | null;
}

type EventPage = Promise<Connection<Objects["RowEvent"]>>;

async function storyPage(context: Context, history: History, args: StoryArgs): EventPage {
  const [list, size] = [`history ${history.pipelineId}`, pageSize(args.first)];
  const filter = { ...changeFilter(args), ...paced(context, size), afterId: cursorNumber(list, args.after) };
  const keys = history.newest.number === 0 ? [] : await keysOfRow(history, { value: args.key });
  const page = await rowPage(context, rowStory(history, keys, filter), size, (event) => shownEvent(history, event));
  return { ...page, cursorOf: ({ id }) => writeCursor(list, id) };
}

async function relatedPage(context: Context, pipeline: Pipeline, history: History, args: StoryArgs): EventPage {
  const [list, size] = [`related history ${pipeline.id}`, pageSize(args.first)];
  const [position = 0, id = 0] = cursorNumbers(list, args.after, 2);
  const filter = { ...changeFilter(args), ...paced(context, size) };
  const related = await rowsRelatedTo(context, pipeline, encodeKey(history, { value: args.key }), {
    notThrough: args.notThrough ?? undefined,
    signal: filter.signal,
  });
  const page = await rowPage(
    context,
    relatedStory(related, () => filter, { position, id }),
    size,
    shownSealed,
  );
  return {
    ...page,
    cursorOf: ({ place }: ShownSealed) => writeCursor(list, place.position, place.id),
  };
}

builder.queryField("rowEvents", (t) =>
  t.field({
    type: RowEventConnection,
    description:
      "What the sources of several pipelines did, in the order sealed. Polling with the last cursor never skips or repeats; a pruned one gives CURSOR_EXPIRED.",
    args: {
      pipelines: pipelinesArg(t.arg),
      since: t.arg({ type: "DateTime", description: "Only those sealed at or after this time." }),
      until: t.arg({ type: "DateTime", description: "Only those sealed at or before this time." }),
      ...changeFilterArgs(t.arg),
      ...pageArgs(t.arg),
    },
    resolve: async (_root, args, context): EventPage => {
      const reader = permitted(context, "READ_ROWS");
      const { db } = context;
      const [list, size, through] = ["all row events", pageSize(args.first), await newestPosition(db)];
      // A cursor remembers how far the log had come, so that only pruning since then expires it.
      const [position = 0, id = 0, seen = through] = cursorNumbers(list, args.after, 3);
      const after = { position, id };
      if (seen > through || comparePlaces(after, placeAfter(through)) > 0) throw badCursor();
      const pick = await tablePicker(reader, args.pipelines);
      // A list that was read earlier might lack a table that has sealed something by `through`.
      const pipelineIds = pick(await listPipelines(db)).map((pipeline) => pipeline.id);
      const range = { pipelineIds, after, through, since: args.since ?? undefined, until: args.until ?? undefined };
      const filter = { ...changeFilter(args), ...paced(context, size) };
      const page = await rowPage(
        context,
        sealedChanges(db, range, () => filter),
        size,
        shownSealed,
      );
      if (args.after && (await prunedSince(db, range, seen))) {
        throw cursorExpired("Read the newest snapshots, and go on with `since`.");
      }
      const cursorAt = (place: LogPlace) => writeCursor(list, place.position, place.id, through);
      // What `until` leaves out is still to be read by whoever drops it.
      const resumeAt = cursorAt(page.hasMore || args.until ? after : placeAfter(through));
      return { ...page, cursorOf: ({ place }: ShownSealed) => cursorAt(place), resumeAt };
    },
  }),
);

builder.objectFields("Pipeline", (t) => ({
  rowHistory: t.field({
    type: RowEventConnection,
    description:
      "What happened to one row, oldest first, under every key that it has had. A value that went with a column shows as an update to null, if the column has come back. Outlives purged snapshots.",
    args: {
      key: t.arg({ type: "RowKey", required: true, description: "The row's key." }),
      column: columnArg(t.arg),
      related: t.arg.boolean({
        description:
          "Also the rows of its group that ever referred to it, at any depth, in the order sealed. It takes a token for the whole group.",
      }),
      notThrough: t.arg.stringList({ description: "Foreign keys that `related` isn't to follow, as TABLE.COLUMN." }),
      ...pageArgs(t.arg),
    },
    resolve: async (pipeline, args, context) => {
      requirePermission(context.viewer, "READ_ROWS");
      if (args.notThrough?.length && !args.related)
        throw new RowtrailError("BAD_USAGE", "notThrough goes with related.");
      const history = await context.load.history(pipeline.id);
      return args.related && history.newest.number > 0
        ? relatedPage(context, pipeline, history, args)
        : storyPage(context, history, args);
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
      ...sideFilterArgs(t.arg),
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
      const filter = { ...changeFilter(args), ...sideFilters(args), ...paced(context, size), ...range, afterId: start };
      const page = await rowPage(context, rowEvents(history, filter), size, (event) => shownEvent(history, event));
      // Read last, so that pruning while the page was read is noticed too.
      const { prunedThrough } = await readPipeline(context.db, id);
      if (afterId !== undefined && prunedThrough > Math.max(start, prunedThen)) {
        throw cursorExpired("Read the newest snapshot, and go on with `afterSnapshot`.");
      }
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
    pipeline: t.field({
      type: "Pipeline",
      description: "Whose source did it.",
      resolve: ({ pipelineId }, _args, { load }) => load.pipeline(pipelineId),
    }),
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
    decisions: t.field({
      type: ["GateDecision"],
      description:
        "Every decision on this change, oldest first, also if it was overtaken since. A hold is listed once, however long it went on.",
      resolve: ({ pipelineId, id }, _args, { load }) => load.decisionsOnEvent(pipelineId, id),
    }),
    restores: t.field({
      type: ["DeliveredChange"],
      description:
        "What restores and reverts wrote to the row while this was the source's newest change to it, oldest first.",
      resolve: ({ pipelineId, id }, _args, { load }) => load.restoresAfterEvent(pipelineId, id),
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
