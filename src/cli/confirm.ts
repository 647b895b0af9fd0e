import { createInterface } from "node:readline";

/** A script isn't asked, and has said yes by running the command. */
export const canAsk = () => process.stdin.isTTY && process.stderr.isTTY;

/** Asks a person at a terminal. */
export async function confirmed(question: string): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin });
  const { value: answer = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** The first line of standard input. A terminal shows the question, and not what is typed. */
export async function secretLine(question: string): Promise<string> {
  const terminal = Boolean(process.stdin.isTTY);
  // On a terminal it is readline that echoes, and here it has nowhere to.
  const lines = createInterface({ input: process.stdin, terminal, historySize: 0 });
  lines.on("SIGINT", () => process.kill(process.pid, "SIGINT"));
  if (terminal) process.stderr.write(question);
  const { value: line = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (terminal) process.stderr.write("\n");
  return line;
}
