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
