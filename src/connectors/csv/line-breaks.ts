// A program that changes a file's line ends changes those inside its cells too, and that is no change of the data.
// So a column that is declared as text remembers how its file and its cells ended their lines.
import type { Row } from "../../rows/index.js";
import { rawRowText } from "../batches.js";
import type { NumberedRows } from "../files/split.js";
import type { CellRule } from "../untyped/cells.js";
import type { LineBreaks, NotedColumn } from "../untyped/names.js";

export const LINE_BREAK = /\r\n?|\n/;
const LINE_BREAKS = new RegExp(LINE_BREAK, "g");
/** How many records of several lines are looked at in a batch. */
const LOOKS = 50;

/** Undefined for a column that reads the file's line end as a line feed: one that earlier runs read so, or isn't declared. */
export function lineBreaksOf(
  { type, basis }: CellRule,
  previous: NotedColumn | undefined,
  lineEnd: string,
): LineBreaks | undefined {
  if (type !== "text") return undefined;
  // Until a cell has had a line break, there is nothing to stay true to.
  if (previous?.lineBreaks) return previous.lineBreaks.cells ? previous.lineBreaks : { file: lineEnd };
  const isNewlyDeclared = previous ? previous.inferred && basis === "declared" : basis !== "inferred";
  return isNewlyDeclared ? { file: lineEnd } : undefined;
}

/** The line breaks inside a column's cells: as they are, with the file's line end as a line feed, or all as one kind. */
export type BreakRule = "kept" | "feeds" | { all: string };

export function breakRule(known: LineBreaks | undefined, lineEnd: string): BreakRule {
  if (!known) return "feeds";
  return known.cells && known.file !== lineEnd ? { all: known.cells } : "kept";
}

export function withBreaks(cell: string, rule: BreakRule, lineEnd: string): string {
  if (rule === "kept") return cell;
  return rule === "feeds" ? cell.replaceAll(lineEnd, "\n") : cell.replace(LINE_BREAKS, rule.all);
}

/**
 * Passes the batches on, and completes `notes`, one for each cell, with the first line break that it meets. That may
 * be anywhere in the file, and columns are saved only when the read has ended.
 */
export async function* notingBreaks(
  batches: AsyncIterable<NumberedRows>,
  notes: readonly (LineBreaks | undefined)[],
  split: (raw: string) => Row,
): AsyncGenerator<NumberedRows> {
  for await (const batch of batches) {
    const { lines } = batch;
    const textOf = rawRowText(batch);
    let looks = notes.some((note) => note && note.cells === undefined) ? LOOKS : 0;
    // Where each record has one line, only the last, whose end no next record shows, is left to look at.
    const last = lines.length - 1;
    const from = (lines[last] ?? 0) - (lines[0] ?? 0) === last ? last : 0;
    for (let at = from; at < lines.length && looks > 0; at++) {
      if (lines[at + 1] === (lines[at] ?? 0) + 1) continue;
      const raw = textOf(at);
      if (!LINE_BREAK.test(raw)) continue;
      looks--;
      split(raw).forEach((cell, index) => {
        const [note, found] = [notes[index], LINE_BREAK.exec(cell ?? "")?.[0]];
        if (note && found) note.cells ??= found;
      });
    }
    yield batch;
  }
}
