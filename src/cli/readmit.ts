import { readmitRow } from "../audit/index.js";
import { visible } from "../base/index.js";
import { openHistory } from "../history/index.js";
import { keyArgument } from "./keys.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { storedPipeline, withProject } from "./project.js";
import { userName } from "./user.js";
import { workOptions } from "./work.js";

export function readmit(name: string, typed: string, options: CommonOptions): Promise<void> {
  return withProject(options, async (project) => {
    const pipeline = await storedPipeline(project, name);
    const key = keyArgument(await openHistory(project.store.sql, pipeline.id), typed);
    await readmitRow(project.store, pipeline, { key, by: userName(), ...workOptions(name, options) });
    if (options.json) return printJson({ pipeline: name, readmitted: true });
    return print(
      `${visible(name)}: the next sync takes the key's row from the source again. Its history stays erased.`,
    );
  });
}
