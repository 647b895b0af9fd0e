// What only a plan's rows can tell the gate. It is noted while they are planned, so that nothing reads them twice.
import { hasValue } from "../rows/index.js";
import type { GatedChange } from "./rules.js";
import { type FileEnd, showsCut } from "./source.js";
import { losesDigits } from "./spellings.js";

export interface Signs {
  /** The columns that an update empties. */
  cleared: Set<string>;
  /** By column: how many updates change a long number, and how many of those only take its last digits. */
  longNumbers: Map<string, { changed: number; spoilt: number }>;
  cutOff: boolean;
}

export function watchChanges(fileEnd: FileEnd | undefined): { signs: Signs; watch(change: GatedChange): void } {
  const signs: Signs = { cleared: new Set(), longNumbers: new Map(), cutOff: false };
  function watch(change: GatedChange): void {
    if (fileEnd && showsCut(change, fileEnd)) signs.cutOff = true;
    for (const { column, before, after } of change.kind === "UPDATE" ? change.fields : []) {
      if (hasValue(before) && !hasValue(after)) signs.cleared.add(column);
      const spoilt = losesDigits(before, after);
      if (spoilt === undefined) continue;
      const counts = signs.longNumbers.get(column) ?? { changed: 0, spoilt: 0 };
      signs.longNumbers.set(column, { changed: counts.changed + 1, spoilt: counts.spoilt + Number(spoilt) });
    }
  }
  return { signs, watch };
}
