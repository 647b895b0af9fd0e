// The commands pause and resume.

import { setPaused } from "../app/index.js";
import { visible } from "../base/index.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { withAnswer } from "./service.js";

function change(pipeline: string, paused: boolean, options: CommonOptions): Promise<void> {
  return withAnswer(options, setPaused, { pipeline, paused }, async ({ hasSchedule, isGroup, group }) => {
    if (options.json)
      return printJson({ ...(isGroup ? { group: pipeline } : { pipeline }), ...(group && { group }), paused });
    const idle = hasSchedule ? "" : " The configuration gives it no schedule.";
    await print(
      `${visible(group ?? pipeline)}: ${paused ? "paused" : "resumed"}${group ? ", with all its tables" : ""}.${idle}`,
    );
  });
}

export const pause = (pipeline: string, options: CommonOptions) => change(pipeline, true, options);
export const resume = (pipeline: string, options: CommonOptions) => change(pipeline, false, options);
