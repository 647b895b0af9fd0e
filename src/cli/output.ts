// Results go to standard output, and everything else to standard error.
import { codeOf, messageOf, RowtrailError, visible } from "../base/index.js";
import { stringifyJson } from "../rows/index.js";

let outputError: unknown;
let statusShown = false;

// Each write's callback gets the error too.
process.stdout.on("error", () => {});
process.stderr.on("error", () => {});

/** Resolves once the text is taken, so that a slow reader holds the writer back. A reader that left is no error. */
export function write(text: string): Promise<void> {
  if (outputError) return Promise.resolve();
  showStatus("");
  return new Promise((resolve) => {
    process.stdout.write(text, (error) => {
      outputError ??= error ?? undefined;
      resolve();
    });
  });
}

/** False once nobody takes the output any more. */
export const hasReader = () => !outputError;

/** Prints lines of a result. Users' text in them must have passed through `visible`. */
export function print(...lines: string[]): Promise<void> {
  return write(lines.map((line) => `${line}\n`).join(""));
}

/** One line of JSON with exact numbers, which is safe on a terminal. */
export function jsonText(value: unknown): string {
  return visible(stringifyJson(value));
}

export function printJson(value: unknown): Promise<void> {
  return print(jsonText(value));
}

/** Writes a result of any size, and stops producing it when its reader leaves. */
export async function stream(pieces: AsyncIterable<string>): Promise<void> {
  let last = "\n";
  try {
    for await (const piece of pieces) {
      await write(piece);
      last = piece || last;
      if (outputError) return;
    }
  } finally {
    // What follows a result that broke off starts on a line of its own.
    if (!last.endsWith("\n")) await write("\n");
  }
}

/** Says something that isn't a result. */
export function note(line: string): void {
  showStatus("");
  process.stderr.write(`${line}\n`);
}

/** Draws a line that the next output replaces. Only a terminal gets it. */
export function showStatus(line: string): void {
  if (!process.stderr.isTTY || process.env.TERM === "dumb" || (!statusShown && line === "")) return;
  process.stderr.write(`\r${line.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`);
  statusShown = line !== "";
}

/** Waits until all output is taken, and throws if some was lost. */
export async function flush(): Promise<void> {
  await write("");
  await new Promise((resolve) => process.stderr.write("", resolve));
  if (!outputError || ["EPIPE", "ECONNRESET"].includes(codeOf(outputError) ?? "")) return;
  throw new RowtrailError("OUTPUT_FAILED", `The output is incomplete: ${messageOf(outputError)}.`);
}
