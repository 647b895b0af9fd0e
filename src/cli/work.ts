import type { Watching } from "../app/index.js";
import { figure, redact, visible } from "../base/index.js";
import type { Progress, RunStage } from "../runs/index.js";
import type { CommonOptions } from "./options.js";
import { note, print, showStatus } from "./output.js";
import { stopSignal } from "./signals.js";

const BAR_WIDTH = 24;
const REDRAW_MS = 100;
const DOING: Record<RunStage, string> = {
  WAITING: "starting",
  STAGING: "reading",
  DIFFING: "comparing",
  GATING: "planning",
  DELIVERING: "delivering",
  DONE: "done",
};

export function progressLine(name: string, progress: Progress & { stage: RunStage }): string {
  const { stage, rowsRead, rowsExpected, waitingFor } = progress;
  if (waitingFor) return visible(`${name}: waiting for ${waitingFor}`);
  const head = `${visible(name)}: ${DOING[stage]}`;
  if (stage !== "STAGING") return `${head}…`;
  // The expected count is an estimate, and may be passed.
  if (!rowsExpected || rowsRead > rowsExpected) return `${head} ${figure(rowsRead)} rows`;
  const bar = "#".repeat(Math.round((rowsRead / rowsExpected) * BAR_WIDTH)).padEnd(BAR_WIDTH, "-");
  return `${head} [${bar}] ${figure(rowsRead)} of about ${figure(rowsExpected)} rows`;
}

/** How work on a pipeline meets the terminal: its progress, Ctrl-C, and what a Static diff destination prints. */
export function workOptions(name: string, { json }: CommonOptions) {
  let drawn: { stage?: RunStage; at: number } = { at: 0 };
  let waited: string | null = null;
  return {
    signal: stopSignal(),
    onProgress(progress) {
      const [before, waitingFor] = [waited, progress.waitingFor ?? null];
      waited = waitingFor;
      // A line that stays, so that it also reaches a log file.
      if (waitingFor) return waitingFor === before ? undefined : note(progressLine(name, progress));
      if (!before && progress.stage === drawn.stage && performance.now() - drawn.at < REDRAW_MS) return;
      drawn = { stage: progress.stage, at: performance.now() };
      showStatus(progressLine(name, progress));
    },
    onWait: () => note(`${visible(name)}: waiting for another process that is working on it`),
    onNotice: (text) => note(visible(`${name}: ${redact(text)}`)),
    print: (line) => (json ? note : print)(visible(line)),
  } satisfies Watching;
}
