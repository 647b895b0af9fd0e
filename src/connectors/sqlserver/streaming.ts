import type { Request } from "mssql";
import type { Row } from "../../rows/index.js";
import { pushedRows } from "../database/pushed-rows.js";
import { explain } from "./errors.js";

/** Reading pauses when this many batches are waiting. */
const BATCHES_AHEAD = 2;

/** The rows of a statement, in batches. The server is held back while they wait. */
export async function* streamed(request: Request, select: string, toRow: (values: unknown[]) => Row) {
  const { take, fail, end, batches } = pushedRows({ flow: request, ahead: BATCHES_AHEAD, toRow, explain });
  request.stream = true;
  request.on("row", take);
  // In stream mode the request resolves even when it has failed.
  request.on("error", fail);
  request.batch(select).then(end, fail);
  yield* batches();
}
