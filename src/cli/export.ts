import { storedTable } from "../app/index.js";
import { exportCsv, layoutAt, openHistory, requireSnapshot, rowsInOrder } from "../history/index.js";
import { rowToJson } from "../rows/index.js";
import { linesOf } from "./lists.js";
import type { CommonOptions } from "./options.js";
import { jsonText, stream } from "./output.js";
import { withProjectToRead } from "./project.js";
import { visibleLines } from "./text.js";

async function* forTerminal(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const piece of pieces) yield visibleLines(piece);
}

export function exportSnapshot(name: string, number: number | undefined, options: CommonOptions & { raw?: boolean }) {
  return withProjectToRead(options, async (project) => {
    const { sql } = project.store;
    const snapshot = await requireSnapshot(sql, (await storedTable(project, name)).id, number);
    if (options.json) {
      const history = await openHistory(sql, snapshot.pipelineId);
      const { columns } = layoutAt(history, snapshot.number);
      return stream(linesOf(rowsInOrder(history, snapshot), ({ cells }) => [jsonText(rowToJson(columns, cells))]));
    }
    const csv = exportCsv(sql, snapshot, { raw: options.raw ?? false });
    await stream(process.stdout.isTTY ? forTerminal(csv) : csv);
  });
}
