// The commands pause and resume.

import { visible } from "../base/index.js";
import { pipelineNamed } from "../config/index.js";
import { registerPipeline } from "../history/index.js";
import { setSchedulePaused } from "../worker/index.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { storedPipeline, withProject } from "./project.js";
import { userName } from "./user.js";

function setPaused(pipeline: string, paused: boolean, options: CommonOptions): Promise<void> {
  return withProject(options, async (project) => {
    const config = pipelineNamed(project.config, pipeline);
    const { id } = await (config ? registerPipeline(project.store.sql, config) : storedPipeline(project, pipeline));
    await setSchedulePaused(project.store, id, paused, userName());
    if (options.json) return printJson({ pipeline, paused });
    const idle = config?.schedule ? "" : " The configuration gives it no schedule.";
    await print(`${visible(pipeline)}: ${paused ? "paused" : "resumed"}.${idle}`);
  });
}

export const pause = (pipeline: string, options: CommonOptions) => setPaused(pipeline, true, options);
export const resume = (pipeline: string, options: CommonOptions) => setPaused(pipeline, false, options);
