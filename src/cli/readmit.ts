import { readmitByKey } from "../app/index.js";
import { visible } from "../base/index.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { withProject } from "./project.js";
import { workOptions } from "./work.js";

export function readmit(name: string, text: string, options: CommonOptions): Promise<void> {
  return withProject(options, async (project) => {
    await readmitByKey(project, name, { key: { text }, ...workOptions(name, options) });
    if (options.json) return printJson({ pipeline: name, readmitted: true });
    return print(
      `${visible(name)}: the next sync takes the key's row from the source again. Its history stays erased.`,
    );
  });
}
