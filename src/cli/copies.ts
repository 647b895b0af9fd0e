import { type AnswerOf, askCopies, askCopy, type ItemOf } from "../app/index.js";
import { figure, visible } from "../base/index.js";
import { type ListOptions, linesOf, listing, printNewest } from "./lists.js";
import { stream } from "./output.js";
import { withAnswer } from "./service.js";
import { time } from "./text.js";

const CAUSES = { FOUND: "as it was found", DELETED: "deleted by a cascade", CHANGED: "changed by a cascade" };

function cells({ copy, keptAt, run, cause, table, rows }: ItemOf<AnswerOf<typeof askCopies>>): string[] {
  return [String(copy), time(keptAt), figure(rows), `${visible(table)}, ${CAUSES[cause]}`, run ?? ""];
}

export function copies(pipeline: string, copy: number | undefined, options: ListOptions): Promise<void> {
  if (copy !== undefined)
    return withAnswer(options, askCopy, { pipeline, copy }, (rows) => stream(linesOf(rows, (row) => [visible(row)])));
  const view = { headings: ["Copy", "Kept", "Rows", "Of", "Run"], cells, none: "The pipeline has kept no copy." };
  return withAnswer(options, askCopies, { ...listing(options), pipeline }, (found) =>
    printNewest(found, options, view),
  );
}
