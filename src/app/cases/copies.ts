// What was kept of a destination.
import * as z from "zod";
import { type CountedCopy, findCopy, keptRowJson, keptRows, listCopies } from "../../delivery/index.js";
import { stringifyJson } from "../../rows/index.js";
import { keysetBatches } from "../../store/index.js";
import { storedTable } from "../names.js";
import { count, listing, text } from "./inputs.js";
import { batchSizeOf, listOf } from "./lists.js";
import { defineCase, WithNextStep } from "./use-case.js";

export const askCopies = defineCase(
  { name: "copies", needs: "NOTHING", kind: "read", input: listing },
  async (call, input) => {
    const pipeline = await storedTable(call, input.pipeline);
    const read = (last: CountedCopy | undefined, limit: number) =>
      listCopies(call.db, pipeline.id, { before: last?.id, limit });
    const shown = ({ id, keptAt, runId, cause, place, rows }: CountedCopy) => ({
      copy: id,
      keptAt,
      run: runId,
      cause,
      table: place,
      rows,
    });
    return listOf(keysetBatches(read, batchSizeOf(input.limit)), input.limit, shown);
  },
);

/** Each row as JSON. */
export const askCopy = defineCase(
  { name: "copy", needs: "READ_ROWS", kind: "read", input: z.object({ pipeline: text, copy: count }) },
  async (call, { pipeline, copy: id }) => {
    const copy = await findCopy(call.db, (await storedTable(call, pipeline)).id, id);
    if (!copy)
      throw new WithNextStep("COPY_NOT_FOUND", `There is no copy ${id}. List them with:`, ["copies", pipeline]);
    return listOf(keptRows(call.db, copy.id), undefined, ({ data }) => stringifyJson(keptRowJson(copy, data)));
  },
);
