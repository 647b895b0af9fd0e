import { on } from "node:events";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { RowtrailError } from "../base/index.js";
import { note, showStatus } from "./output.js";

const STANDARD_ERROR = 2;

let stopping: AbortController | undefined;

/**
 * Aborts on Ctrl-C or SIGTERM. A command asks for it once it has something to finish cleanly: until then, and on a
 * second signal, the process ends at once.
 */
export function stopSignal(): AbortSignal {
  stopping ??= new AbortController();
  return stopping.signal;
}

/** Resolves on Ctrl-C or SIGTERM. */
export function stopped(): Promise<void> {
  const signal = stopSignal();
  return new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));
}

let hangUps: AsyncIterable<unknown> | undefined;

/** By the signal itself, since Node crashes when it exits and can't restore the terminal. */
function endWithTerminal(): void {
  if (!isatty(STANDARD_ERROR)) process.removeAllListeners("SIGHUP").kill(process.pid, "SIGHUP");
}

/** From now on SIGHUP doesn't end the process, unless it means that the terminal has closed. It waits for `onHangUp`. */
export function keepHangUps(): AsyncIterable<unknown> {
  if (!hangUps && isatty(STANDARD_ERROR)) process.on("SIGHUP", endWithTerminal);
  hangUps ??= on(process, "SIGHUP");
  return hangUps;
}

/** `reload` reports its own failures. */
export async function onHangUp(reload: () => Promise<unknown>): Promise<void> {
  for await (const _ of keepHangUps()) await reload().catch(() => {});
}

export function handleSignals(): void {
  for (const name of ["SIGINT", "SIGTERM"] as const) {
    process.on(name, () => {
      showStatus("");
      if (!stopping || stopping.signal.aborted) process.exit(128 + constants.signals[name]);
      if (process.stderr.isTTY) note("Stopping. Press Ctrl-C again to stop at once.");
      stopping.abort(new RowtrailError("CANCELLED", `Stopped by ${name}.`));
    });
  }
}
