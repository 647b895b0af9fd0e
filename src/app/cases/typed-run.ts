import { codeOf, quote } from "../../base/index.js";
import { listPipelines } from "../../history/index.js";
import { runsByShortId } from "../../runs/index.js";
import { type Asker, sees } from "../access.js";
import { storedRun } from "../names.js";
import { badUsage, WithNextStep } from "./use-case.js";

/** A run by its id, or by the first eight digits of that. `listing` is the command that shows the right ids. */
export async function runById(asker: Asker, id: string, listing: "review" | "runs") {
  const { db, viewer, config } = asker;
  const seen = (await listPipelines(db)).filter((each) => sees(viewer, each)).map((each) => each.id);
  const alike = (await runsByShortId(db, id)).filter(({ pipelineId }) => seen.includes(pipelineId));
  if (alike.length > 1)
    throw badUsage(`Several runs start with ${id}. Give one of: ${alike.map((run) => run.id).join(", ")}`);
  return storedRun(asker, alike[0]?.id ?? id).catch((error) => {
    if (codeOf(error) !== "RUN_NOT_FOUND") throw error;
    const pipeline = config.order.includes(id) && sees(viewer, { name: id }) ? id : "PIPELINE";
    throw new WithNextStep("BAD_USAGE", `There is no run ${quote(id)}. Find the id with:`, [listing, pipeline]);
  });
}
