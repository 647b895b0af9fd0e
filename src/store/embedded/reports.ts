import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { RowtrailError } from "../../base/index.js";

/** What an owner tells its clients, one JSON object a line. */
export type Report =
  | { state: "locked" | "listening" | "ready" }
  | { state: "starting"; message: string }
  | { state: "failed"; code: string; message: string };

export function sendReport(stream: Writable, report: Report): void {
  stream.write(`${JSON.stringify(report)}\n`);
}

/** The next state that the owner reaches, or undefined if it goes away first. Its failure is thrown. */
export function awaitState(stream: Readable, onProgress: (message: string) => void) {
  return new Promise<"locked" | "listening" | "ready" | undefined>((resolve, reject) => {
    stream.once("close", () => resolve(undefined));
    const lines = createInterface({ input: stream });
    lines.on("error", () => resolve(undefined));
    lines.on("line", (line) => {
      // Modules preloaded through NODE_OPTIONS may print too.
      if (!line.startsWith('{"state":')) return;
      const report: Report = JSON.parse(line);
      if (report.state === "starting") onProgress(report.message);
      else if (report.state === "failed") reject(new RowtrailError(report.code, report.message));
      else resolve(report.state);
    });
  });
}
