import { counted, RowtrailError } from "../base/index.js";
import type { Limits } from "./limits.js";

/** An operation this small goes on however full the server is, so that large ones can't shut out the rest. */
const ALWAYS_AFFORDED = 1024 * 1024;

/** The memory that one operation holds, until its client has the result or is gone. */
export interface Account {
  /** Counts part of the result. Throws past the operation's limit or the server's. */
  charge(bytes: number): void;
  /** The same for the request itself, which a subscription holds from one result to the next. */
  hold(bytes: number): void;
  /** A subscription's result was sent. */
  settle(): void;
}

function tooLarge(limit: number): RowtrailError {
  return new RowtrailError(
    "RESULT_TOO_LARGE",
    `The result would take more than ${counted(limit, "byte")} of memory. Lower \`first\`, or ask for fewer pages or fields at once.`,
  );
}

function busy(): RowtrailError {
  const message = "The server's memory is taken by other large results. Try again, and send fewer of them at once.";
  return new RowtrailError("SERVER_BUSY", message, { transient: true });
}

/** Gives a function that opens an account with one server. */
export function createMemory({ resultBytes, serverBytes }: Limits): (gone: AbortSignal) => Account {
  let total = 0;
  return (gone) => {
    let [request, result, reported] = [0, 0, 0];
    function report(): void {
      const bytes = gone.aborted ? 0 : request + result;
      total += bytes - reported;
      reported = bytes;
    }
    function require(bytes: number): void {
      const own = request + result + bytes;
      if (result + bytes > resultBytes) throw tooLarge(resultBytes);
      if (own > ALWAYS_AFFORDED && total + bytes > serverBytes) throw busy();
    }
    gone.addEventListener("abort", report, { once: true });
    return {
      charge(bytes) {
        require(bytes);
        result += bytes;
        report();
      },
      hold(bytes) {
        require(bytes);
        request += bytes;
        report();
      },
      settle() {
        result = 0;
        report();
      },
    };
  };
}
