import type { Row } from "../../rows/index.js";
import { rowBatcher } from "../batches.js";

interface Driver<Values> {
  flow: { pause(): unknown; resume(): unknown };
  /** It is paused when this many batches are waiting. */
  ahead: number;
  toRow(values: Values): Row;
  explain(error: unknown): unknown;
}

/** Turns the rows that a driver gives as events into batches, and holds the server back while they wait. */
export function pushedRows<Values>({ flow, ahead, toRow, explain }: Driver<Values>) {
  const batcher = rowBatcher();
  const ready: Row[][] = [];
  let outcome: { error: unknown } | "ended" | undefined;
  let wake = () => {};
  function settle(result: typeof outcome): void {
    outcome ??= result;
    wake();
  }
  function take(values: Values): void {
    try {
      const batch = batcher.add(toRow(values));
      if (!batch) return;
      if (ready.push(batch) >= ahead) flow.pause();
      wake();
    } catch (error) {
      // Thrown from here, it would leave through the driver's socket and end the process.
      settle({ error });
    }
  }
  async function* batches(): AsyncGenerator<Row[]> {
    for (;;) {
      if (typeof outcome === "object") throw explain(outcome.error);
      const batch = ready.shift();
      if (batch) {
        flow.resume();
        yield batch;
      } else if (outcome === "ended") break;
      else await new Promise<void>((resolve) => (wake = resolve));
    }
    const rest = batcher.rest();
    if (rest.length > 0) yield rest;
  }
  return { take, fail: (error: unknown) => settle({ error }), end: () => settle("ended"), batches };
}
