import { storedTable } from "../app/index.js";
import { type Side, stateAt, stateCsv, stateRows } from "../audit/index.js";
import { type GivenMoment, openHistory } from "../history/index.js";
import { rowToJson } from "../rows/index.js";
import { rowFilter } from "./filters.js";
import { linesOf } from "./lists.js";
import type { CommonOptions } from "./options.js";
import { jsonText, stream } from "./output.js";
import { withProjectToRead } from "./project.js";
import { visibleLines } from "./text.js";

async function* forTerminal(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const piece of pieces) yield visibleLines(piece);
}

export function printCsv(pieces: AsyncIterable<string>): Promise<void> {
  return stream(process.stdout.isTTY ? forTerminal(pieces) : pieces);
}

type ExportOptions = CommonOptions & { raw?: boolean; side?: Side; where?: string };

export function exportSnapshot(name: string, at: GivenMoment | undefined, options: ExportOptions) {
  const { raw = false, side = "SOURCE" } = options;
  const where = rowFilter(options.where);
  return withProjectToRead(options, async (project) => {
    const { sql } = project.store;
    const { id } = await storedTable(project, name);
    const state = await stateAt(sql, id, at, side);
    const history = await openHistory(sql, id);
    if (!options.json) return printCsv(stateCsv(history, state, { raw, where }));
    const rows = stateRows(history, state, { where });
    return stream(linesOf(rows, ({ layout, cells }) => [jsonText(rowToJson(layout.columns, cells))]));
  });
}
