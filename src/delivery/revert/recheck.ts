import { IdSet } from "../../base/index.js";
import { bySize } from "../../store/index.js";
import type { SeenRow } from "../planner/destination-rows.js";
import { unvisited } from "../planner/draft.js";
import { loadEntryRows, type PlanEntry, planEntries } from "../plans/entries.js";
import type { PlanGroup } from "../plans/groups.js";
import type { RevertView } from "./view.js";

/** How many of some planned changes would overwrite a row that is neither their before nor already their after. */
export async function countOvertaken(view: RevertView, groups: readonly PlanGroup[]): Promise<number> {
  const { history, hasher } = view;
  const byId = new Map(groups.map((group) => [group.id, group]));
  const visited = new IdSet();
  let overtaken = 0;

  async function compare(entries: PlanEntry[], seenRows: ReadonlyMap<string, SeenRow>): Promise<void> {
    const rowsOf = await loadEntryRows(history, byId, entries);
    for (const entry of entries) {
      const seen = seenRows.get(entry.key);
      if (!seen || visited.has(entry.id)) continue;
      const asShown = Object.values(rowsOf(entry)).some((row) => {
        const cells = row && view.convert(row);
        return cells && hasher.same(cells, view.present(seen, [{ cells, version: null }]).cells);
      });
      // A row that was marked since is gone.
      if (seen.marked && !asShown) continue;
      visited.add(entry.id);
      if (!asShown) overtaken++;
    }
  }

  for await (const rows of view.rows()) {
    const seenRows = new Map(rows.map((row) => [row.key, row]));
    for await (const page of planEntries(history, groups, { keys: [...seenRows.keys()] })) {
      for (const entries of bySize(page, ({ bytes }) => bytes)) await compare(entries, seenRows);
    }
  }
  const updates = groups.filter(({ kind }) => kind === "UPDATE");
  for await (const gone of unvisited({ history, visited }, updates)) overtaken += gone.length;
  return overtaken;
}
