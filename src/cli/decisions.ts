import { type AnswerOf, askDecidedChanges, askDecisions, type ItemOf } from "../app/index.js";
import { counted, visible } from "../base/index.js";
import type { DecisionFilter } from "../delivery/index.js";
import { type Change, changeToJson, totalChanges } from "../rows/index.js";
import { changeLines } from "./changes.js";
import { badUsage } from "./exit.js";
import { jsonWithChanges, type ListOptions, limitOf, listing, moreLine, printList, printNewest } from "./lists.js";
import { print, stream } from "./output.js";
import { describeDecider } from "./row-events.js";
import { withAnswer } from "./service.js";
import { describeStats } from "./summaries.js";
import { colours, time } from "./text.js";

interface DecisionsOptions extends ListOptions, DecisionFilter {
  changes?: boolean;
}

type Listed = ItemOf<AnswerOf<typeof askDecisions>>;

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const NONE = "There are no such decisions.";
const VERDICTS = {
  APPROVED: colours.green("approved"),
  HELD: colours.yellow("held"),
  REJECTED: colours.red("rejected"),
};

const cells = ({ id, at, pipeline, verdict, decidedBy, stats, comment, approvedBy, approvalsNeeded }: Listed) => [
  id ?? "",
  time(at),
  visible(pipeline),
  VERDICTS[verdict] + (approvedBy ? ` ${approvedBy.length} of ${approvalsNeeded}` : ""),
  decidedBy === null ? colours.dim("policy") : visible(decidedBy),
  describeStats(stats),
  visible(comment === null ? "" : JSON.stringify(comment)),
];

async function printWithChanges(
  head: Listed & { changesNoLongerKept: number },
  changes: AsyncIterable<Change[]>,
  options: ListOptions,
): Promise<void> {
  if (options.json) return stream(jsonWithChanges(head, changes, options, changeToJson));
  const { pipeline, id, run, stats, changesNoLongerKept: gone } = head;
  const when = head.decidedBy === null ? ` at ${time(head.at)}` : "";
  await print(
    `${colours.bold(visible(pipeline))}: ${describeStats(stats)} ${VERDICTS[head.verdict]} by ${describeDecider(head)}${when}`,
    colours.dim(`decision ${id}, run ${run}`),
    ...head.reasons.map((reason) => `  ${visible(reason)}`),
  );
  await printList(changes, { ...options, total: totalChanges(stats) - gone }, (change) => changeLines(change, options));
  await print(...(gone > 0 ? [colours.dim(`No longer kept: ${counted(gone, "change")}.`)] : []), "");
}

export function decisions(pipelines: string[], options: DecisionsOptions): Promise<void> {
  if (options.id !== undefined && !UUID.test(options.id))
    throw badUsage("Give --id a decision's id, as this command lists them.");
  const input = { ...listing(options), pipelines };
  if (!options.changes) {
    const headings = ["Decision", "When", "Pipeline", "Verdict", "By", "Changes", "Comment"];
    return withAnswer(options, askDecisions, input, (found) =>
      printNewest(found, options, { headings, cells, none: NONE }),
    );
  }
  return withAnswer(options, askDecidedChanges, input, async (found) => {
    let shown = 0;
    for await (const { head, changes } of found) {
      if (shown === limitOf(options)) return options.json ? undefined : print(moreLine(shown, undefined, "newest"));
      await printWithChanges(head, changes, options);
      shown++;
    }
    if (shown === 0 && !options.json) await print(NONE);
  });
}
