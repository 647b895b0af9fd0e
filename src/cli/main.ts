#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { version } from "../config/package.js";
import { redact } from "../config/secrets.js";
import { RUN_STATUSES } from "../log/runs.js";
import { configOption, declare } from "./declare.js";
import { EXIT, reportError } from "./exit.js";
import {
  KEY_FORMS,
  withAddress,
  withChangeList,
  withDecision,
  withFilters,
  withLimit,
  withSelection,
} from "./flags.js";
import { moment, oneOf, repeated, wholeNumber } from "./options.js";
import { flush } from "./output.js";
import { handleSignals } from "./signals.js";
import { visibleLines } from "./text.js";

const program = new Command("rowtrail")
  .description("Syncs tables and remembers every change.")
  .version(version)
  .addOption(configOption())
  .enablePositionalOptions()
  .exitOverride()
  .configureOutput({ outputError: (message, write) => write(visibleLines(redact(message))) })
  .showHelpAfterError("Add --help to see what is accepted.")
  .addHelpText("after", "\nExit status: 0 done, 1 failed, 2 bad usage or configuration, 3 held by the gate.");

const command = declare.bind(undefined, program);
const snapshotNumber = wholeNumber(1);

program.commandsGroup("Getting started:");
command("init", "write a starter configuration with sample data", async () => (await import("./init.js")).init);
withAddress(
  command("demo", "sync a few days of sample data, and serve it", async () => (await import("./demo.js")).demo, {
    json: false,
  }),
);
command(
  "check",
  "test the configuration, connections, keys and types",
  async () => (await import("./check.js")).check,
).option("--offline", "validate the file only");

program.commandsGroup("Running:");
withChangeList(
  command("sync [pipeline...]", "run pipelines in order (default: all)", async () => (await import("./sync.js")).sync)
    .option("--reconcile", "read the destination, and repair what was edited there")
    .option("--dry-run", "show the changes and the gate's verdict, and keep nothing"),
);
withAddress(
  command("serve", "serve the API and dashboard, and run schedules", async () => (await import("./serve.js")).serve),
);
command("worker", "run queued and scheduled syncs", async () => (await import("./worker.js")).worker, { json: false });
command("pause <pipeline>", "pause a pipeline's schedule", async () => (await import("./pause.js")).pause);
command("resume <pipeline>", "resume a pipeline's schedule", async () => (await import("./pause.js")).resume);

program.commandsGroup("Reading:");
withLimit(command("runs <pipeline>", "list runs, newest first", async () => (await import("./runs.js")).runs)).option(
  "--status <status>",
  `only one of: ${RUN_STATUSES.join(", ").toLowerCase()}`,
  oneOf(RUN_STATUSES),
);
withLimit(
  command(
    "snapshots <pipeline>",
    "list snapshots, newest first",
    async () => (await import("./snapshots.js")).snapshots,
  ),
);
withChangeList(
  withFilters(
    command("history <pipeline>", "show what happened to a row", async () => (await import("./history.js")).history),
  ),
)
  .argument("<key>", KEY_FORMS)
  .option("--since <time>", "from this day or time (UTC unless it has an offset)", moment("00:00"))
  .option("--until <time>", "through this day or time", moment("23:59:59.999"));
withChangeList(
  withFilters(
    command("compare <pipeline>", "show how two snapshots differ", async () => (await import("./compare.js")).compare),
  ),
)
  .argument("<from>", "a snapshot's number", snapshotNumber)
  .argument("<to>", "another's, earlier or later", snapshotNumber);
command("export <pipeline>", "print a snapshot as CSV", async () => (await import("./export.js")).exportSnapshot)
  .argument("[number]", "the snapshot (default: the newest)", snapshotNumber)
  .option("--raw", "don't defuse text that a spreadsheet would run as a formula");

program.commandsGroup("The gate:");
withChangeList(
  withSelection(command("review <pipeline>", "show what is held", async () => (await import("./review.js")).review)),
).option("--withheld", "show rejected changes instead");
withDecision(
  command("approve <run>", "deliver what a run holds", async () => (await import("./decide.js")).approve),
).option("--withheld", "deliver rejected changes instead");
withDecision(command("reject <run>", "withhold what a run holds", async () => (await import("./decide.js")).reject));

program.commandsGroup("Audit:");
command(
  "restore <pipeline>",
  "plan the destination back to a snapshot",
  async () => (await import("./restore.js")).restore,
)
  .argument("<number>", "the snapshot", snapshotNumber)
  .option("--key <key>", `only this row (repeatable): ${KEY_FORMS}`, repeated);
command("pin <pipeline>", "keep a snapshot from being purged", async () => (await import("./pin.js")).pin)
  .argument("<number>", "the snapshot", snapshotNumber)
  .option("--label <text>", "what it is kept as", "pinned");
command(
  "unpin <pipeline>",
  "leave a snapshot to retention again",
  async () => (await import("./pin.js")).unpin,
).argument("<number>", "the snapshot", snapshotNumber);

function fail(error: unknown): void {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
  else process.exitCode = reportError(error);
}

handleSignals();
process.on("uncaughtException", (error) => process.exit(reportError(error)));
await program.parseAsync().catch(fail);
await flush().catch(fail);
// A driver's idle socket or timer must not keep a finished command alive.
process.exit();
