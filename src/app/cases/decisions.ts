import * as z from "zod";
import {
  countNoLongerKept,
  coveredGroups,
  type DecisionEvent,
  findDecisions,
  plannedChanges,
} from "../../delivery/index.js";
import { listPipelines, openHistory } from "../../history/index.js";
import { keysetBatches } from "../../store/index.js";
import { shownComment, shownReasons } from "../notes.js";
import { tablePicker } from "../story.js";
import { limit, period, text, texts } from "./inputs.js";
import { batchSizeOf, firstOf, listOf } from "./lists.js";
import { toldDecision } from "./told.js";
import { askingOn, type Call, defineCase } from "./use-case.js";

const LARGEST_BATCH = 100;

const input = z.object({
  /** None means all. */
  pipelines: texts,
  id: z.guid().optional(),
  by: text.optional(),
  verdict: z.enum(["APPROVED", "HELD", "REJECTED"]).optional(),
  ...period,
  limit,
});

async function openDecisions(call: Call, { pipelines: names, limit, ...filter }: z.output<typeof input>) {
  const pick = await tablePicker(call, names.length > 0 ? names : undefined);
  const pipelines = new Map(pick(await listPipelines(call.db)).map((each) => [each.id, each]));
  const read = (last: DecisionEvent | undefined, limit: number) =>
    findDecisions(call.db, [...pipelines.keys()], { ...filter, before: last?.position, limit });
  function show(decision: DecisionEvent) {
    const { pipelineId, runId, data, note } = decision;
    const pipeline = pipelines.get(pipelineId);
    return {
      pipeline: pipeline?.name ?? "",
      run: runId,
      ...toldDecision(decision),
      comment: pipeline ? shownComment(askingOn(call, pipeline), note) : null,
      reasons: pipeline ? shownReasons(call, pipeline, data.reasons) : [],
      stats: data.stats,
    };
  }
  return { batches: keysetBatches(read, Math.min(batchSizeOf(limit), LARGEST_BATCH), LARGEST_BATCH), show };
}

/** Newest first. */
export const askDecisions = defineCase(
  { name: "decisions", needs: "NOTHING", kind: "read", input },
  async (call, given) => {
    const { batches, show } = await openDecisions(call, given);
    return listOf(batches, given.limit, show);
  },
);

/** The same one at a time, each with the changes that it covered. The limit holds for both. */
export const askDecidedChanges = defineCase(
  { name: "decided-changes", needs: "READ_ROWS", kind: "read", input },
  async (call, given) => {
    const { batches, show } = await openDecisions(call, given);
    async function covered(decision: DecisionEvent) {
      const groups = await coveredGroups(call.db, decision);
      const history = await openHistory(call.db, decision.pipelineId);
      const changes = plannedChanges(history, groups, { batchSize: batchSizeOf(given.limit) });
      return {
        head: { ...show(decision), changesNoLongerKept: countNoLongerKept(decision, groups) },
        changes: listOf(changes, given.limit, ({ change }) => change),
      };
    }
    async function* each() {
      for await (const batch of firstOf(batches, given.limit)) for (const decision of batch) yield covered(decision);
    }
    return each();
  },
);
