#!/usr/bin/env node
import { CommanderError } from "commander";
import { EXIT, reportError } from "./exit.js";
import { flush } from "./output.js";
import { program } from "./program.js";
import { handleSignals } from "./signals.js";

function fail(error: unknown): void {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
  else process.exitCode = reportError(error);
}

handleSignals();
process.on("uncaughtException", (error) => process.exit(reportError(error)));
program
  .parseAsync()
  .catch(fail)
  .then(flush)
  .catch(fail)
  // A driver's idle socket or timer must not keep a finished command alive.
  .then(() => process.exit());
