import { counted, RowtrailError } from "../../base/index.js";
import type { Limits } from "../limits.js";

/** Takes one of a limited number of places until the client is gone, or throws if none is free. */
export type TakeSlot = (gone: AbortSignal) => void;

function slots(count: number, code: string, message: string): TakeSlot {
  let taken = 0;
  return (gone) => {
    if (taken >= count) throw new RowtrailError(code, message);
    if (gone.aborted) return;
    taken++;
    gone.addEventListener("abort", () => taken--, { once: true });
  };
}

export function createSlots({ openConnections, exports }: Limits) {
  return {
    takeConnection: slots(
      openConnections,
      "TOO_MANY_CONNECTIONS",
      // It is also a WebSocket's reason for closing, which has room for 123 bytes.
      `The server is at its limit of ${counted(openConnections, "open connection")}. Close some, or try again later.`,
    ),
    takeExport: slots(
      exports,
      "TOO_MANY_EXPORTS",
      `The server is at its limit of ${counted(exports, "export")} at a time. Try again in a moment.`,
    ),
  };
}
