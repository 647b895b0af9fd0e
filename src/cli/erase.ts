import type { Erasure } from "../log/erase/index.js";
import { openHistory } from "../log/history.js";
import { counted } from "../rows/errors.js";
import { eraseRow } from "../sync/erase.js";
import { keyArgument } from "./keys.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { storedPipeline, withProject } from "./project.js";
import { visible } from "./text.js";
import { userName } from "./user.js";
import { workOptions } from "./work.js";

/** Never with the key in it, since output ends up in logs. */
function outcomeOf({ versions, planEntries, notes, repeated }: Erasure): string {
  if (versions + planEntries + notes === 0) {
    return repeated
      ? "the key was already erased"
      : "the store had nothing of this key; check that it is typed as the source has it";
  }
  return `erased ${counted(versions, "row version")}, ${counted(planEntries, "planned change")} and ${counted(notes, "note")}`;
}

export function erase(name: string, typed: string, options: CommonOptions & { reason: string }): Promise<void> {
  return withProject(options, async (project) => {
    const pipeline = await storedPipeline(project, name);
    const key = keyArgument(await openHistory(project.store.sql, pipeline.id), typed);
    const request = { key, reason: options.reason, by: userName(), ...workOptions(name, options) };
    const erasure = await eraseRow(project.store, pipeline, request);
    if (options.json) return printJson({ pipeline: name, ...erasure });
    return print(
      `${visible(name)}: ${outcomeOf(erasure)}`,
      "Later syncs skip the key. Remove it yourself from the source, the destination, written diff documents and backups.",
    );
  });
}
