import type { Row } from "../../rows/index.js";
import { rowBatcher } from "../batches.js";
import { explain } from "./errors.js";
import type { Cells, Wire } from "./wire.js";

/** The rows of a statement, in batches. The server is held back while one waits. */
export async function* streamed({ connection }: Wire, select: string, toRow: (cells: Cells) => Row) {
  const batcher = rowBatcher();
  const ready: Row[][] = [];
  let outcome: { error: unknown } | "ended" | undefined;
  let wake = () => {};
  function settle(result: typeof outcome): void {
    outcome ??= result;
    wake();
  }
  const fail = (error: unknown) => settle({ error });
  function take(cells: unknown): void {
    const batch = batcher.add(toRow(cells as Cells));
    if (!batch) return;
    ready.push(batch);
    connection.pause();
    wake();
  }
  // A lost connection isn't told to the statement.
  connection.on("error", fail);
  try {
    connection
      .query(select)
      .on("result", take)
      .on("error", fail)
      .on("end", () => settle("ended"));
    for (;;) {
      if (typeof outcome === "object") throw explain(outcome.error);
      const batch = ready.shift();
      if (batch) {
        connection.resume();
        yield batch;
      } else if (outcome === "ended") break;
      else await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    connection.off("error", fail);
  }
  const rest = batcher.rest();
  if (rest.length > 0) yield rest;
}
