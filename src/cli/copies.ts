import { storedTable } from "../app/index.js";
import { figure, RowtrailError, visible } from "../base/index.js";
import { type CountedCopy, findCopy, keptRowJson, keptRows, listCopies } from "../delivery/index.js";
import { keysetBatches } from "../store/index.js";
import { batchSizeOf, type ListOptions, linesOf, printNewest } from "./lists.js";
import { nextCommand } from "./next-command.js";
import { jsonText, stream } from "./output.js";
import { withProjectToRead } from "./project.js";
import { time } from "./text.js";

const CAUSES = { FOUND: "as it was found", DELETED: "deleted by a cascade", CHANGED: "changed by a cascade" };

function toJson({ id, keptAt, runId, cause, place, rows }: CountedCopy) {
  return { copy: id, keptAt, run: runId, cause, table: place, rows };
}

function cells({ id, keptAt, runId, cause, place, rows }: CountedCopy): string[] {
  return [String(id), time(keptAt), figure(rows), `${visible(place)}, ${CAUSES[cause]}`, runId ?? ""];
}

export function copies(name: string, id: number | undefined, options: ListOptions): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const { sql } = project.store;
    const pipeline = await storedTable(project, name);
    if (id === undefined) {
      const read = (last: CountedCopy | undefined, limit: number) =>
        listCopies(sql, pipeline.id, { before: last?.id, limit });
      const view = {
        headings: ["Copy", "Kept", "Rows", "Of", "Run"],
        cells,
        toJson,
        none: "The pipeline has kept no copy.",
      };
      return printNewest(keysetBatches(read, batchSizeOf(options)), options, view);
    }
    const copy = await findCopy(sql, pipeline.id, id);
    if (!copy) {
      throw new RowtrailError(
        "COPY_NOT_FOUND",
        `There is no copy ${id}. List them with: ${nextCommand(options, "copies", name)}`,
      );
    }
    await stream(linesOf(keptRows(sql, copy.id), ({ data }) => [jsonText(keptRowJson(copy, data))]));
  });
}
