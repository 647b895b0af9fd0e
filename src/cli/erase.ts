import { eraseByKey, type KnownPipeline } from "../app/index.js";
import type { Erased, Erasure } from "../audit/index.js";
import { counted, visible } from "../base/index.js";
import { confirmed } from "./confirm.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { withProject } from "./project.js";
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

export function erase(name: string, text: string, options: EraseOptions): Promise<void> {
  return withProject(options, async (project) => {
    const { reason, keepDestination, dryRun } = options;
    const ask = (found: Erasure, { config }: KnownPipeline) => {
      const also = config?.destination && !keepDestination ? ", and delete its row in the destination" : "";
      return confirmed(`${visible(name)}: ${inStore(found, false)}\nErase the key for good${also}?`);
    };
    const request = { key: { text }, reason, keepDestination, dryRun, confirm: options.yes ? undefined : ask };
    // Until the erasure begins, Ctrl-C ends the command at once.
    const { erasure } = await eraseByKey(project, name, { ...request, onStart: () => workOptions(name, options) });
    if (options.json) return printJson({ pipeline: name, ...(dryRun && { dryRun }), ...erasure });
    return print(
      `${visible(name)}: ${inStore(erasure, !dryRun)}`,
      ...inDestination(erasure, options),
      ...(erasure.cascades ?? []).map(
        ({ rows, table, action }) => `${counted(rows, "row")} of ${visible(table)} would be ${action} with it.`,
      ),
      dryRun
        ? "Dry run: nothing was changed."
        : 'Later syncs skip the key, until "rowtrail readmit". Remove it yourself from the source, written diff documents and backups.',
    );
  });
}
