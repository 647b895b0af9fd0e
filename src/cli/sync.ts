import { askRunnables, awaitRun, cancelSync, checkTableNames, startSync } from "../app/index.js";
import { codeOf, quote, RowtrailError } from "../base/index.js";
import { pipelineError } from "../runs/index.js";
import { EXIT, type ExitStatus, errorText, worst } from "./exit.js";
import type { ListOptions } from "./lists.js";
import { printReport, reportNoRun, type Wanted } from "./run-report.js";
import { type Service, withService } from "./service.js";
import { workOptions } from "./work.js";

interface SyncOptions extends ListOptions {
  dryRun?: boolean;
  reconcile?: boolean;
}

/** Reports a run once it has ended. Ctrl-C cancels it, and that is then what is reported. */
async function reportEnd({ read, ask, persist }: Service, name: string, run: string, options: SyncOptions) {
  const { signal, ...work } = workOptions(name, options);
  let printedBefore = 0;
  const report = (until?: AbortSignal) =>
    read(
      awaitRun,
      { run },
      async ({ report, printed }) => {
        let at = 0;
        for await (const line of printed ?? []) {
          if (++at > printedBefore) await work.print(line);
          printedBefore = Math.max(at, printedBefore);
        }
        const status = await printReport(name, report, options);
        // The run was held, and someone has rejected it since.
        return report.status === "REJECTED" ? EXIT.held : status;
      },
      { ...work, signal: until },
    );
  try {
    return await persist(() => report(signal), signal);
  } catch (error) {
    if (!signal.aborted) throw error;
    await ask(cancelSync, { run }).catch((refusal) => {
      if (codeOf(refusal) !== "NOT_CANCELLABLE") throw refusal;
    });
    return report();
  }
}

async function syncAndReport(service: Service, wanted: Wanted & { name: string }, options: SyncOptions) {
  const { name } = wanted;
  const work = workOptions(name, options);
  let run: string | undefined;
  try {
    if (work.signal.aborted) throw pipelineError(wanted, work.signal.reason);
    if (options.dryRun) {
      await (await import("./dry-run.js")).showDryRun(service, name, work, options);
      return EXIT.done;
    }
    const start = () => service.ask(startSync, { ...options, pipeline: name }, { ...work, finishes: true });
    run = await service.persist(start, work.signal);
    return await reportEnd(service, name, run, options);
  } catch (error) {
    if (run === undefined) return reportNoRun([wanted], error, options);
    const unknown = `How run ${run} of ${quote(name)} ends isn't known, and it may go on. ${errorText(error)}`;
    return reportNoRun([{ ...wanted, run }], new RowtrailError("OUTCOME_UNKNOWN", unknown), options);
  }
}

export async function sync(pipelines: string[], options: SyncOptions): Promise<ExitStatus> {
  const statuses: ExitStatus[] = [];
  let wanted: Wanted[] = pipelines.length > 0 ? [...new Set(pipelines)].map((name) => ({ name })) : [{ name: null }];
  try {
    await withService(options, async (service) => {
      const runnables = await service.ask(askRunnables, { pipelines });
      wanted = runnables;
      await service.persist(() => service.ask(checkTableNames, { pipelines }));
      for (const each of runnables) statuses.push(await syncAndReport(service, each, options));
    });
  } catch (error) {
    statuses.push(await reportNoRun(wanted.slice(statuses.length), error, options));
  }
  return worst(statuses);
}
