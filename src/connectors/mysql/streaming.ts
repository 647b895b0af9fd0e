import type { Row } from "../../rows/index.js";
import { pushedRows } from "../database/pushed-rows.js";
import { explain } from "./errors.js";
import type { Cells, Wire } from "./wire.js";

/** The rows of a statement, in batches. The server is held back while one waits. */
export async function* streamed({ connection }: Wire, select: string, toRow: (cells: Cells) => Row) {
  const { take, fail, end, batches } = pushedRows({
    flow: connection,
    ahead: 1,
    toRow: (cells: unknown) => toRow(cells as Cells),
    explain,
  });
  // A lost connection isn't told to the statement.
  connection.on("error", fail);
  try {
    connection.query(select).on("result", take).on("error", fail).on("end", end);
    yield* batches();
  } finally {
    connection.off("error", fail);
  }
}
