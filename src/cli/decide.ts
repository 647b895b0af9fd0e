// The commands approve and reject.

import { randomUUID } from "node:crypto";
import { type AnswerOf, askRunToDecide, giveVerdict, type SelectionOptions, withdrawVerdict } from "../app/index.js";
import { codeOf, messageOf, RowtrailError } from "../base/index.js";
import { totalChanges } from "../rows/index.js";
import { EXIT, type ExitStatus, errorText } from "./exit.js";
import { type CommonOptions, serverOf } from "./options.js";
import { print } from "./output.js";
import { pausedLines, printReport } from "./run-report.js";
import { type Service, withService } from "./service.js";
import { stopSignal } from "./signals.js";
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

/** A server may not have heard that its client is gone, so a decision that has no answer is taken back. */
async function takeBack({ ask, persist }: Service, run: string, ticket: string, why: string): Promise<RowtrailError> {
  const see = '"runs" and "review" show what came of it.';
  const outcome = await persist(() => ask(withdrawVerdict, { run, ticket }), stopSignal()).then(
    () => "Nothing was decided.",
    (error) =>
      codeOf(error) === "TOO_LATE"
        ? `The decision had been made, and a worker delivers what it released. ${see}`
        : `The decision couldn't be withdrawn, and may yet be made. ${see} ${errorText(error)}`,
  );
  return new RowtrailError("CANCELLED", `${why} ${outcome}`);
}

function decide(verdict: Verdict, typed: string, options: DecideOptions): Promise<ExitStatus> {
  return withService(options, async (service) => {
    const { ask } = service;
    const { run, pipeline } = await ask(askRunToDecide, { ...options, run: typed });
    const work = workOptions(pipeline, options);
    const ticket = serverOf(options) === undefined ? undefined : randomUUID();
    const done = await ask(giveVerdict, { ...options, run, verdict, ticket }, work).catch(async (error) => {
      if (!ticket || !(work.signal.aborted || codeOf(error) === "SERVER_AWAY")) throw error;
      const why = work.signal.aborted ? messageOf(work.signal.reason) : "The server's answer didn't arrive.";
      throw await takeBack(service, run, ticket, why);
    });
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
