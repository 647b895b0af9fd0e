// The error of a run whose destination didn't take all its rows. Like any error, it is a note that an erasure blanks.

import { counted, figure, RowtrailError } from "../../base/index.js";

const MOST_KEYS = 100;
const MOST_REASONS = 20;
const MOST_REMEMBERED = 10_000;

export interface Failures {
  /** Remembers why a plan entry wasn't written. A read may yet show that it was. */
  explain(id: number, reason: string): void;
  reasonOf(id: number): string | undefined;
  add(key: string, reason: string | undefined, transient: boolean): void;
  /** Undefined if there is nothing to report. */
  error(of: number): RowtrailError | undefined;
}

export function createFailures(): Failures {
  const reasons = new Map<number, string>();
  const keys = new Map<string, string[]>();
  const counts = { all: 0, named: 0, transient: 0 };
  return {
    explain(id, reason) {
      if (reasons.size < MOST_REMEMBERED || reasons.has(id)) reasons.set(id, reason);
    },
    reasonOf: (id) => reasons.get(id),
    add(key, reason, transient) {
      counts.all++;
      if (transient) counts.transient++;
      if (reason === undefined || counts.named >= MOST_KEYS || (keys.size >= MOST_REASONS && !keys.has(reason))) return;
      counts.named++;
      keys.set(reason, [...(keys.get(reason) ?? []), key]);
    },
    error(of) {
      if (counts.all === 0) return undefined;
      const others = counts.all < of ? " The others were delivered." : "";
      const lines = [...keys].map(([reason, named]) => ` ${named.join("; ")}: ${reason}.`);
      const more =
        counts.all > counts.named ? ` The run's plan has the other ${figure(counts.all - counts.named)}.` : "";
      return new RowtrailError(
        "ROWS_REFUSED",
        `${figure(counts.all)} of ${counted(of, "change")} didn't arrive as planned.${others}${lines.join("")}${more} ` +
          "What is missing stays planned. Correct the rows or the destination, and sync again.",
        { transient: counts.transient > 0 },
      );
    },
  };
}
