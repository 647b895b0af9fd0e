// The commands pause and resume.

import { pauseSchedule } from "../app/index.js";
import { visible } from "../base/index.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { withProject } from "./project.js";

function setPaused(pipeline: string, paused: boolean, options: CommonOptions): Promise<void> {
  return withProject(options, async (project) => {
    const { runner, isGroup, group } = await pauseSchedule(project, pipeline, paused);
    if (options.json)
      return printJson({ ...(isGroup ? { group: pipeline } : { pipeline }), ...(group && { group }), paused });
    const idle = runner?.schedule ? "" : " The configuration gives it no schedule.";
    await print(
      `${visible(group ?? pipeline)}: ${paused ? "paused" : "resumed"}${group ? ", with all its tables" : ""}.${idle}`,
    );
  });
}

export const pause = (pipeline: string, options: CommonOptions) => setPaused(pipeline, true, options);
export const resume = (pipeline: string, options: CommonOptions) => setPaused(pipeline, false, options);
