// The commands pin and unpin.

import { setLabel } from "../app/index.js";
import { visible } from "../base/index.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { withAnswer } from "./service.js";

function change(pipeline: string, number: number, label: string | null, options: CommonOptions): Promise<void> {
  return withAnswer(options, setLabel, { pipeline, number, label }, async ({ isGroup, purged }) => {
    if (options.json) return printJson({ [isGroup ? "group" : "pipeline"]: pipeline, snapshot: number, label, purged });
    const unpinned = purged ? "was past retention, and is now purged" : "is no longer pinned";
    const state = label === null ? unpinned : `is pinned as "${visible(label)}", and won't be purged`;
    await print(`${visible(pipeline)}: snapshot ${number} ${state}.`);
  });
}

export const pin = (pipeline: string, number: number, options: CommonOptions & { label: string }) =>
  change(pipeline, number, options.label, options);

export const unpin = (pipeline: string, number: number, options: CommonOptions) =>
  change(pipeline, number, null, options);
