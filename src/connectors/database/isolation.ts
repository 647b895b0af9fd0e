// A view can hide that it reaches a linked server, or a database without snapshots. Only trying to read it tells.

import { codeOf } from "../../base/index.js";
import type { Row } from "../../rows/index.js";
import type { RawRows, TableRead } from "../types.js";
import type { Isolation } from "./transfer.js";

const isRefusal = (error: unknown) => codeOf(error) === "ISOLATION_REFUSED";

/** Opens a read under the strictest isolation that the server allows for it. Its facts say what that came to. */
export async function strictestRead(open: (isolation: Isolation) => Promise<TableRead>, confirming = false) {
  const fallbacks: Isolation[] = [{ withoutSnapshot: true, confirming }];
  if (confirming) fallbacks.push({ withoutSnapshot: true, confirming: false });
  async function fallBack(error: unknown): Promise<TableRead> {
    const next = isRefusal(error) && fallbacks.shift();
    if (!next) throw error;
    return open(next).catch(fallBack);
  }
  let read = await open({ withoutSnapshot: false, confirming }).catch(fallBack);
  let [begun, closed] = [false, false];
  async function* batches(): AsyncGenerator<Row[] | RawRows> {
    try {
      for await (const batch of read.batches) {
        begun = true;
        yield batch;
      }
    } catch (error) {
      if (begun || closed) throw error;
      read = await fallBack(error);
      if (closed) await read.close();
      yield* batches();
    }
  }
  function close(): Promise<void> {
    closed = true;
    return read.close();
  }
  return { ...read, batches: batches(), facts: () => read.facts?.() ?? {}, close } satisfies TableRead;
}
