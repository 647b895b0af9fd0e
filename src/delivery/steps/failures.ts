// What a destination didn't take: each row's reason, and the run's error, which is a note that an erasure blanks.

import { counted, figure, IdSet, RowtrailError } from "../../base/index.js";
import { valueHider } from "../../history/index.js";
import type { Stepping } from "./look.js";
import { refusalsOf, saveRefusals } from "./refusals.js";

const MOST_KEYS = 100;
const MOST_REASONS = 20;

export interface Failures {
  /** Notes why a plan entry wasn't written, or with null that it was after all. */
  explain(id: number, reason: string | null): void;
  /** Moves what was noted from memory to the store. */
  save(): Promise<void>;
  reasonsOf(ids: readonly number[]): Promise<Map<number, string>>;
  /** Counts a change for the error. */
  add(key: string, reason: string | undefined, transient: boolean): void;
  /** Undefined if there is nothing to report. */
  error(of: number): RowtrailError | undefined;
}

export async function createFailures({ lease, config, intent }: Stepping): Promise<Failures> {
  const hide = await valueHider(lease.db, config);
  const [explained, unsaved] = [new IdSet(), new Map<number, string | null>()];
  const keys = new Map<string, string[]>();
  const counts = { all: 0, named: 0, transient: 0 };

  async function save(): Promise<void> {
    if (unsaved.size === 0) return;
    await lease.write((tx) => saveRefusals(tx, intent, [...unsaved]));
    unsaved.clear();
  }

  return {
    explain(id, reason) {
      if (reason !== null) explained.add(id);
      if (reason !== null || explained.delete(id)) unsaved.set(id, reason && hide(reason));
    },
    save,
    async reasonsOf(ids) {
      await save();
      const wanted = ids.filter((id) => explained.has(id));
      return new Map((await refusalsOf(lease.db, lease.pipelineId, wanted)).map((each) => [each.entryId, each.reason]));
    },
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
        counts.all > counts.named
          ? ` The run's plan, in the dashboard or the API, has the other ${figure(counts.all - counts.named)}.`
          : "";
      return new RowtrailError(
        "ROWS_REFUSED",
        `${figure(counts.all)} of ${counted(of, "change")} didn't arrive as planned.${others}${lines.join("")}${more} ` +
          "What is missing stays planned. Correct the rows or the destination, and sync again.",
        { transient: counts.transient > 0 },
      );
    },
  };
}
