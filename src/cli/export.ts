import { askCsv, askRows } from "../app/index.js";
import type { Side } from "../audit/index.js";
import type { GivenMoment } from "../history/index.js";
import type { CommonOptions } from "./options.js";
import { stream } from "./output.js";
import { printRowsAsJson } from "./rows.js";
import { withAnswer } from "./service.js";
import { visibleLines } from "./text.js";

async function* forTerminal(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const piece of pieces) yield visibleLines(piece);
}

export function printCsv(pieces: AsyncIterable<string>): Promise<void> {
  return stream(process.stdout.isTTY ? forTerminal(pieces) : pieces);
}

type ExportOptions = CommonOptions & { raw?: boolean; side?: Side; where?: string };

export function exportSnapshot(pipeline: string, at: GivenMoment | undefined, options: ExportOptions) {
  const input = { ...options, pipeline, at };
  return options.json
    ? withAnswer(options, askRows, input, (found) => printRowsAsJson(found, options))
    : withAnswer(options, askCsv, input, printCsv);
}
