import { readEvents } from "../../audit/index.js";
import { type Db, newestPosition } from "../../store/index.js";
import { badCursor, cursorNumber, EVENT_LIST, eventCursor } from "../cursors.js";
import { builder } from "./builder.js";
import { connectionOf, pageArgs, pageOf, pageSize } from "./connections.js";

const PipelineEventConnection = connectionOf("PipelineEvent");

/** Where an event cursor points. One past the log's end is from another store, and would silently skip events. */
export async function positionOf(db: Db, cursor: string | null | undefined): Promise<number | undefined> {
  const position = cursorNumber(EVENT_LIST, cursor);
  if (position !== undefined && position > (await newestPosition(db))) throw badCursor();
  return position;
}

for (const owner of ["Pipeline", "Group"] as const) {
  builder.objectField(owner, "events", (t) =>
    t.field({
      type: PipelineEventConnection,
      description: "Its log, oldest first. Polling with the last cursor never skips or repeats.",
      args: pageArgs(t.arg),
      resolve: async ({ id }, args, { db }) => {
        const size = pageSize(args.first);
        const after = (await positionOf(db, args.after)) ?? 0;
        const events = await readEvents(db, { pipelineId: id, after, limit: size + 1 });
        return { ...pageOf(events, size), cursorOf: eventCursor, resumeAt: eventCursor({ position: after }) };
      },
    }),
  );
}

builder.interfaceType("PipelineEvent", {
  description: "An entry of a pipeline's log. Each kind of event is a type of its own.",
  resolveType: ({ type }) => type,
  fields: (t) => ({
    cursor: t.string({
      description: "Pass it to `events` or `pipelineEvents` as `after` to get the later ones.",
      resolve: eventCursor,
    }),
    at: t.expose("at", { type: "DateTime", description: "When it was appended." }),
    pipeline: t.field({
      type: "Pipeline",
      description: "Whose log it is in.",
      resolve: ({ pipelineId }, _args, { load }) => load.pipeline(pipelineId),
    }),
    run: t.field({
      type: "Run",
      nullable: true,
      description: "The run that it concerns, if any, as that is now.",
      resolve: ({ runId }, _args, { load }) => (runId === null ? null : load.run(runId)),
    }),
    hash: t.string({
      description: "In hex. It covers this event and the hash of the pipeline's event before it.",
      resolve: ({ hash }) => hash.toString("hex"),
    }),
  }),
});
