#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { version } from "../config/package.js";
import { configOption, declare } from "./declare.js";
import { EXIT, reportError } from "./exit.js";
import { wholeNumber } from "./options.js";
import { flush } from "./output.js";
import { handleSignals } from "./signals.js";

const program = new Command("rowtrail")
  .description("Syncs tables and remembers every change.")
  .version(version)
  .addOption(configOption())
  .enablePositionalOptions()
  .exitOverride();

declare(program, "sync [pipeline...]", "run pipelines in order", async () => (await import("./sync.js")).sync).option(
  "--reconcile",
  "read the destination, and repair what was edited there",
);
declare(program, "serve", "serve the API and the dashboard", async () => (await import("./serve.js")).serve)
  .option("--port <number>", "0 takes any free port", wholeNumber(0, 65_535), 4000)
  .option("--host <address>", "beyond loopback, tokens are required", "127.0.0.1")
  .option("--no-worker", "leave runs and schedules to other processes");
declare(program, "worker", "run queued and scheduled syncs", async () => (await import("./worker.js")).worker);

function fail(error: unknown): void {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
  else process.exitCode = reportError(error);
}

handleSignals();
process.on("uncaughtException", (error) => process.exit(reportError(error)));
await program.parseAsync().catch(fail);
await flush().catch(fail);
process.exit();
