import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { configuredPipeline } from "../app/index.js";
import { messageOf, packageRoot, RowtrailError } from "../base/index.js";
import { openHistory, readSnapshot, rowEvents } from "../history/index.js";
import { type Run, syncNow } from "../runs/index.js";
import { isEmbeddedOpen } from "../store/index.js";
import { changeLines } from "./changes.js";
import { badUsage } from "./exit.js";
import { printList } from "./lists.js";
import { nextCommand } from "./next-command.js";
import { print } from "./output.js";
import { openConfig, type Project, withStore } from "./project.js";
import { reportRun } from "./run-report.js";
import { addressLines, type ServeOptions, serveProject } from "./serve.js";
import { table } from "./table.js";
import { colours } from "./text.js";
import { userName } from "./user.js";
import { workOptions } from "./work.js";

const EXAMPLES = join(packageRoot, "examples/demo");
const FOLDER = ".rowtrail-demo";
const OPTIONS = { config: join(FOLDER, "rowtrail.yaml") };
const PIPELINE = "customers";
const DAYS = [
  "The first export of the customer list",
  "Two sign-ups, and customer 42 ends a trial",
  "Customer 42 moves and grows, and another leaves",
  "Someone clears out the expired trials",
];

/** Every demo starts afresh, so that it ends with a held run. */
async function prepareFolder(): Promise<void> {
  // The store of a demo that was just killed takes a moment to close.
  for (let tries = 0; await isEmbeddedOpen(FOLDER); tries++) {
    if (tries === 30) throw new RowtrailError("DEMO_RUNNING", `A demo is running in ${FOLDER}. Stop it first.`);
    await sleep(100);
  }
  try {
    rmSync(FOLDER, { recursive: true, force: true });
    mkdirSync(FOLDER);
    writeFileSync(join(FOLDER, ".gitignore"), "*\n");
    copyExample("rowtrail.yaml", "rowtrail.yaml");
  } catch (error) {
    throw new RowtrailError(
      "DEMO_FAILED",
      `${FOLDER} can't be made (${messageOf(error)}). Run the demo in another folder.`,
    );
  }
}

/** The content only: an installed package's files may be read-only. */
function copyExample(example: string, name: string): void {
  writeFileSync(join(FOLDER, name), readFileSync(join(EXAMPLES, example)));
}

async function syncDay({ config, store }: Project, day: number): Promise<Run> {
  await print("", colours.bold(`Day ${day}: ${DAYS[day - 1]}`));
  copyExample(`day-${day}.csv`, "customers.csv");
  const request = { ...workOptions(PIPELINE, OPTIONS), triggeredBy: userName(), reconcile: false };
  const run = await syncNow(store, configuredPipeline(config, PIPELINE), request);
  if (run.snapshot === null || run.error !== null)
    throw new RowtrailError("DEMO_FAILED", run.error ?? "The demo was stopped.");
  await reportRun(store.sql, PIPELINE, run, OPTIONS);
  if (day === 1 || run.status === "HELD") return run;
  const { afterVersion } = await readSnapshot(store.sql, run.pipelineId, run.snapshot);
  const changes = rowEvents(await openHistory(store.sql, run.pipelineId), { afterId: afterVersion });
  await printList(changes, {}, ({ change }) => changeLines(change).map((line) => `  ${line}`));
  return run;
}

function invitation(url: string, held: string): string[] {
  const command = (...words: (string | number)[]) => `  ${nextCommand(OPTIONS, ...words)}`;
  const commands = [
    [command("history", PIPELINE, 42), "What happened to customer 42?"],
    [command("compare", PIPELINE, 1, 3), "What changed between snapshots 1 and 3?"],
    [command("review", PIPELINE), "What is the gate holding?"],
  ];
  return [
    "",
    ...addressLines(url),
    "",
    "A run is waiting at the gate: approve it in the dashboard. GraphiQL has queries ready to run.",
    `Or, in another terminal${process.env.DATABASE_URL ? " where DATABASE_URL isn't set" : ""}:`,
    ...table(commands),
    command("approve", held),
    "",
    `The demo's files are in ${FOLDER}. For your own data, start with: ${nextCommand({}, "init")}`,
    "Press Ctrl-C to stop.",
  ];
}

export async function demo(options: ServeOptions): Promise<void> {
  if (options.config !== undefined) throw badUsage("The demo has a configuration of its own. Use serve for yours.");
  await prepareFolder();
  const show = async (project: Project) => {
    let held = "";
    for (let day = 1; day <= DAYS.length; day++) held = (await syncDay(project, day)).id;
    await serveProject(project, options, (url) => print(...invitation(url, held)));
  };
  await withStore(await openConfig(OPTIONS), show, { databaseUrl: undefined });
}
