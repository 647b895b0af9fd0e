// The commands pin and unpin.

import { labelSnapshot } from "../app/index.js";
import { visible } from "../base/index.js";
import { findSnapshot } from "../history/index.js";
import { retainedGroupSnapshots } from "../runs/index.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { withProject } from "./project.js";

function setLabel(pipeline: string, number: number, label: string | null, options: CommonOptions): Promise<void> {
  return withProject(options, async (project) => {
    const { id, isGroup } = await labelSnapshot(project, pipeline, number, label);
    const purged = isGroup
      ? (await retainedGroupSnapshots(project.db, id, { before: number + 1, limit: 1 }))[0]?.number !== number
      : !(await findSnapshot(project.db, id, { number }));
    if (options.json) return printJson({ [isGroup ? "group" : "pipeline"]: pipeline, snapshot: number, label, purged });
    const unpinned = purged ? "was past retention, and is now purged" : "is no longer pinned";
    const state = label === null ? unpinned : `is pinned as "${visible(label)}", and won't be purged`;
    await print(`${visible(pipeline)}: snapshot ${number} ${state}.`);
  });
}

export const pin = (pipeline: string, number: number, options: CommonOptions & { label: string }) =>
  setLabel(pipeline, number, options.label, options);

export const unpin = (pipeline: string, number: number, options: CommonOptions) =>
  setLabel(pipeline, number, null, options);
