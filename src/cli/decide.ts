// The commands approve and reject.

import { type AnswerOf, askRunToDecide, giveVerdict, type SelectionOptions } from "../app/index.js";
import { totalChanges } from "../rows/index.js";
import { EXIT, type ExitStatus } from "./exit.js";
import type { CommonOptions } from "./options.js";
import { print } from "./output.js";
import { pausedLines, printReport } from "./run-report.js";
import { withService } from "./service.js";
import { describeStats } from "./summaries.js";
import { workOptions } from "./work.js";

type DecideOptions = CommonOptions & SelectionOptions & { comment?: string; withNeeded?: boolean };
type Verdict = "APPROVED" | "REJECTED";

function decidedLine(verdict: Verdict, { decided, movedTo }: AnswerOf<typeof giveVerdict>): string {
  const { stats, vanished, tables, waiting, settles } = decided;
  const what = totalChanges(stats) > 0 ? describeStats(stats) : vanished ? "no rows" : "the change of columns";
  const where = `${tables > 1 ? ` in ${tables} tables` : ""}${movedTo ? `, which had moved on to run ${movedTo}` : ""}`;
  if (waiting) {
    const count = `${waiting.given} of ${waiting.needed}`;
    if (!settles) return `Approved ${what}${where}, ${count}. Nothing is delivered yet.`;
    return `Approved ${what}${where}. Some of that is approved ${count}, and isn't delivered yet.`;
  }
  const left = vanished ? " What is gone from the source has left the group." : "";
  return `${verdict === "APPROVED" ? "Approved" : "Rejected"} ${what}${where}.${left}`;
}

function decide(verdict: Verdict, typed: string, options: DecideOptions): Promise<ExitStatus> {
  return withService(options, async ({ ask }) => {
    const { run, pipeline } = await ask(askRunToDecide, { ...options, run: typed });
    const done = await ask(giveVerdict, { ...options, run, verdict }, workOptions(pipeline, options));
    if (!options.json) await print(decidedLine(verdict, done));
    const status = await printReport(pipeline, done.report, options);
    await print(...pausedLines(done.paused, options));
    // Withheld changes that wait for another person are in no held run.
    if (done.decided.waiting && status === EXIT.done) return EXIT.held;
    return verdict === "REJECTED" && status === EXIT.failed ? EXIT.done : status;
  });
}

export const approve = (id: string, options: DecideOptions) => decide("APPROVED", id, options);
export const reject = (id: string, options: DecideOptions) => decide("REJECTED", id, options);
