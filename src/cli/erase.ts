import { checkReason, countErasable, type Erased, type Erasure, eraseRow, previewErasure } from "../audit/index.js";
import { counted, RowtrailError, visible } from "../base/index.js";
import { openHistory } from "../history/index.js";
import { confirmed } from "./confirm.js";
import { keyArgument } from "./keys.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { findConfig, storedPipeline, withProject } from "./project.js";
import { userName } from "./user.js";
import { workOptions } from "./work.js";

interface EraseOptions extends CommonOptions {
  reason: string;
  keepDestination?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

/** Never with the key in it, since output ends up in logs. */
function inStore({ versions, planEntries, notes, copies, repeated }: Erasure, done: boolean): string {
  if (versions + planEntries + notes + copies === 0) {
    return repeated
      ? "the key was already erased"
      : `the store ${done ? "had" : "has"} nothing of this key; check that it is typed as the source has it`;
  }
  const counts = `${counted(versions, "row version")}, ${counted(planEntries, "planned change")} and ${counted(notes, "note")}`;
  return `${done ? "erased" : "would erase"} ${counts}${copies > 0 ? `, and ${counted(copies, "copied row")}` : ""}`;
}

function inDestination({ destinationRows }: Erased, { keepDestination, dryRun }: EraseOptions): string[] {
  if (keepDestination) return ["The destination keeps its row for as long as the source has one."];
  if (destinationRows === null) return [];
  if (destinationRows === 0) return ["The destination has no row with this key."];
  return [`${dryRun ? "Would delete" : "Deleted"} ${counted(destinationRows, "row")} in the destination.`];
}

export function erase(name: string, typed: string, options: EraseOptions): Promise<void> {
  return withProject(options, async (project) => {
    const { store } = project;
    const { reason, keepDestination } = options;
    const pipeline = await storedPipeline(project, name);
    const key = keyArgument(await openHistory(store.sql, pipeline.id), typed);
    const config = await findConfig(project, pipeline);
    const request = { key, reason, keepDestination, config, by: userName() };
    checkReason(reason);
    if (options.dryRun) {
      const foreseen = await previewErasure(store, pipeline, request);
      if (options.json) return printJson({ pipeline: name, dryRun: true, ...foreseen });
      return print(
        `${visible(name)}: ${inStore(foreseen, false)}`,
        ...inDestination(foreseen, options),
        ...foreseen.cascades.map(
          ({ rows, table, action }) => `${counted(rows, "row")} of ${visible(table)} would be ${action} with it.`,
        ),
        "Dry run: nothing was changed.",
      );
    }
    const ask = async () => {
      const also = config?.destination && !keepDestination ? ", and delete its row in the destination" : "";
      const found = inStore(await countErasable(store.sql, pipeline, key), false);
      return confirmed(`${visible(name)}: ${found}\nErase the key for good${also}?`);
    };
    if (!options.yes && !(await ask())) throw new RowtrailError("CANCELLED", "Nothing was erased.");
    const erased = await eraseRow(store, pipeline, { ...request, ...workOptions(name, options) });
    if (options.json) return printJson({ pipeline: name, ...erased });
    return print(
      `${visible(name)}: ${inStore(erased, true)}`,
      ...inDestination(erased, options),
      'Later syncs skip the key, until "rowtrail readmit". Remove it yourself from the source, written diff documents and backups.',
    );
  });
}
