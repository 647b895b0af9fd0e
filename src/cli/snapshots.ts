import { type AnswerOf, askSnapshots, type ItemOf } from "../app/index.js";
import { figure, visible } from "../base/index.js";
import { type ListOptions, listing, printNewest } from "./lists.js";
import { withAnswer } from "./service.js";
import { describeStats } from "./summaries.js";
import { time } from "./text.js";

function cells(snapshot: ItemOf<AnswerOf<typeof askSnapshots>["snapshots"]>): string[] {
  const { number, createdAt, rowCount, stats, label, retained } = snapshot;
  const purged = retained === undefined ? [] : [retained ? "" : "yes"];
  return [String(number), time(createdAt), figure(rowCount), describeStats(stats), visible(label ?? ""), ...purged];
}

export function snapshots(pipeline: string, options: ListOptions & { changed?: boolean }): Promise<void> {
  const { changed } = options;
  return withAnswer(options, askSnapshots, { ...listing(options), pipeline }, (found) =>
    printNewest(found.snapshots, options, {
      headings: ["Snapshot", "Sealed", "Rows", "Changes", "Pinned as", ...(changed ? ["Purged"] : [])],
      cells,
      none: `The ${found.isGroup ? "group" : "pipeline"} has no snapshot ${changed ? "with changes" : "yet"}.`,
    }),
  );
}
