// Reads what a server sends for a use case: see app/cases/wire.ts.
import { readLine, type Sent, TOLD, type Watching, WithNextStep } from "../../app/index.js";
import { RowtrailError } from "../../base/index.js";

/** The whole lines of a text. One that was cut off is left out. */
export async function* wholeLines(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  let start = "";
  for await (const piece of pieces) {
    const lines = piece.split("\n");
    lines[0] = start + lines[0];
    start = lines.pop() ?? "";
    yield* lines;
  }
}

/** Gives the answer, whose lists read on as they are taken. `nextLine` throws when there is none. */
export async function readAnswer(nextLine: () => Promise<string>, watching: Watching): Promise<unknown> {
  const toCome = new Set<number>();

  async function next(): Promise<Exclude<Sent, { type: "told" | "error" }>> {
    for (;;) {
      const line = await nextLine();
      if (line === "") continue;
      const sent = readLine(line, listOf);
      if (sent.type === "error") {
        const { code, message, words, transient } = sent;
        throw words ? new WithNextStep(code, message, words) : new RowtrailError(code, message, { transient });
      }
      if (sent.type === "end") toCome.delete(sent.list);
      if (sent.type !== "told") return sent;
      if (TOLD.includes(sent.to)) await watching[sent.to]?.(sent.what as never);
    }
  }

  async function* itemsOf(list: number): AsyncGenerator<unknown> {
    if (!toCome.has(list)) throw new Error("the lists of an answer were taken out of order");
    for (;;) {
      const sent = await next();
      if (sent.type === "end" && sent.list === list) return;
      if (sent.type === "item" && sent.list === list) yield sent.value;
    }
  }

  function listOf(list: number): AsyncIterable<unknown> {
    toCome.add(list);
    return itemsOf(list);
  }

  const first = await next();
  if (first.type !== "answer") throw new Error("the server sent a list before its answer");
  return first.value;
}
