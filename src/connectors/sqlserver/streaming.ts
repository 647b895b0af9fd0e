import type { Request } from "mssql";
import type { Row } from "../../rows/index.js";
import { rowBatcher } from "../batches.js";
import { explain } from "./errors.js";

/** Reading pauses when this many batches are waiting. */
const BATCHES_AHEAD = 2;

/** The rows of a statement, in batches. The server is held back while they wait. */
export async function* streamed(request: Request, select: string, toRow: (values: unknown[]) => Row) {
  const batcher = rowBatcher();
  const ready: Row[][] = [];
  let outcome: { error: unknown } | "ended" | undefined;
  let wake = () => {};
  const settle = (result: typeof outcome) => {
    outcome ??= result;
    wake();
  };
  request.stream = true;
  request.on("row", (values: unknown[]) => {
    try {
      const batch = batcher.add(toRow(values));
      if (!batch) return;
      if (ready.push(batch) >= BATCHES_AHEAD) request.pause();
      wake();
    } catch (error) {
      // Thrown from here, it would leave through the driver's socket and end the process.
      settle({ error });
    }
  });
  // In stream mode the request resolves even when it has failed.
  request.on("error", (error) => settle({ error }));
  request.batch(select).then(
    () => settle("ended"),
    (error) => settle({ error }),
  );
  for (;;) {
    if (typeof outcome === "object") throw explain(outcome.error);
    const batch = ready.shift();
    if (batch) {
      request.resume();
      yield batch;
    } else if (outcome === "ended") break;
    else await new Promise<void>((resolve) => (wake = resolve));
  }
  const rest = batcher.rest();
  if (rest.length > 0) yield rest;
}
