import { tablePicker } from "../app/index.js";
import { counted, visible } from "../base/index.js";
import {
  countNoLongerKept,
  coveredGroups,
  type DecisionEvent,
  type DecisionFilter,
  findDecisions,
  plannedChanges,
} from "../delivery/index.js";
import { listPipelines, openHistory } from "../history/index.js";
import { changeToJson, totalChanges } from "../rows/index.js";
import { type Db, keysetBatches } from "../store/index.js";
import { changeLines } from "./changes.js";
import { badUsage } from "./exit.js";
import { batchSizeOf, jsonWithChanges, type ListOptions, limitOf, moreLine, printList, printNewest } from "./lists.js";
import { print, stream } from "./output.js";
import { withProjectToRead } from "./project.js";
import { decisionToJson, describeDecider } from "./row-events.js";
import { describeStats } from "./summaries.js";
import { colours, time } from "./text.js";

interface DecisionsOptions extends ListOptions, DecisionFilter {
  changes?: boolean;
}

type Named = DecisionEvent & { pipeline: string };

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const NONE = "There are no such decisions.";
const VERDICTS = {
  APPROVED: colours.green("approved"),
  HELD: colours.yellow("held"),
  REJECTED: colours.red("rejected"),
};

function toJson(decision: Named) {
  const { pipeline, runId: run, data } = decision;
  return { pipeline, run, ...decisionToJson(decision), reasons: data.reasons, stats: data.stats };
}

const cells = ({ subject, at, pipeline, data, note }: Named) => [
  subject ?? "",
  time(at),
  visible(pipeline),
  VERDICTS[data.verdict],
  data.decidedBy === null ? colours.dim("policy") : visible(data.decidedBy),
  describeStats(data.stats),
  visible(note === null ? "" : JSON.stringify(note)),
];

async function printWithChanges(db: Db, decision: Named, options: ListOptions): Promise<void> {
  const { pipeline, pipelineId, subject, runId, data } = decision;
  const groups = await coveredGroups(db, decision);
  const changes = plannedChanges(await openHistory(db, pipelineId), groups, { batchSize: batchSizeOf(options) });
  const gone = countNoLongerKept(decision, groups);
  if (options.json) {
    const head = { ...toJson(decision), changesNoLongerKept: gone };
    return stream(jsonWithChanges(head, changes, options, ({ change }) => changeToJson(change)));
  }
  const when = data.decidedBy === null ? ` at ${time(decision.at)}` : "";
  await print(
    `${colours.bold(visible(pipeline))}: ${describeStats(data.stats)} ${VERDICTS[data.verdict]} by ${describeDecider(decision)}${when}`,
    colours.dim(`decision ${subject}, run ${runId}`),
    ...data.reasons.map((reason) => `  ${visible(reason)}`),
  );
  const total = totalChanges(data.stats) - gone;
  await printList(changes, { ...options, total }, ({ change }) => changeLines(change, options));
  await print(...(gone > 0 ? [colours.dim(`No longer kept: ${counted(gone, "change")}.`)] : []), "");
}

export function decisions(names: string[], options: DecisionsOptions): Promise<void> {
  if (options.id !== undefined && !UUID.test(options.id))
    throw badUsage("Give --id a decision's id, as this command lists them.");
  return withProjectToRead(options, async (project) => {
    const { db } = project;
    const pick = await tablePicker(project, names.length > 0 ? names : undefined);
    const nameOf = new Map(pick(await listPipelines(db)).map(({ id, name }) => [id, name]));
    async function read(last: Named | undefined, limit: number): Promise<Named[]> {
      const found = await findDecisions(db, [...nameOf.keys()], { ...options, before: last?.position, limit });
      return found.map((decision) => ({ ...decision, pipeline: nameOf.get(decision.pipelineId) ?? "" }));
    }
    const batches = keysetBatches(read, Math.min(batchSizeOf(options), 100), 100);
    if (!options.changes) {
      const headings = ["Decision", "When", "Pipeline", "Verdict", "By", "Changes", "Comment"];
      return printNewest(batches, options, { headings, cells, toJson, none: NONE });
    }
    let shown = 0;
    for await (const batch of batches) {
      for (const decision of batch) {
        if (shown === limitOf(options)) return options.json ? undefined : print(moreLine(shown, undefined, "newest"));
        await printWithChanges(db, decision, options);
        shown++;
      }
    }
    if (shown === 0 && !options.json) await print(NONE);
  });
}
