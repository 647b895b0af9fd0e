import { type Asker, storedRun } from "../app/index.js";
import { codeOf, quote } from "../base/index.js";
import { runsByShortId } from "../runs/index.js";
import { badUsage } from "./exit.js";
import { nextCommand } from "./next-command.js";
import type { CommonOptions } from "./options.js";

/** A run by its id, or by the first eight digits of that. `listing` is the command that shows the right ids. */
export async function runById(asker: Asker, id: string, options: CommonOptions, listing: "review" | "runs") {
  const alike = await runsByShortId(asker.db, id);
  if (alike.length > 1)
    throw badUsage(`Several runs start with ${id}. Give one of: ${alike.map((run) => run.id).join(", ")}`);
  return storedRun(asker, alike[0]?.id ?? id).catch((error) => {
    if (codeOf(error) !== "RUN_NOT_FOUND") throw error;
    const pipeline = asker.config.order.includes(id) ? id : "PIPELINE";
    throw badUsage(`There is no run ${quote(id)}. Find the id with: ${nextCommand(options, listing, pipeline)}`);
  });
}
