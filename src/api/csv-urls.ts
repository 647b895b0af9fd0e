// The paths that stream CSV. Each goes on giving the same rows, whatever is synced later.

import type { StateComparison, TableState } from "../audit/index.js";
import { RowtrailError } from "../base/index.js";
import type { ChangeFilter, SideFilters } from "../history/index.js";
import { type RowFilter, stringifyJson } from "../rows/index.js";

export const STATE_PATH = /^\/pipelines\/([^/]+)\/snapshots\/([^/]+)\.csv$/;
export const COMPARISON_PATH = /^\/pipelines\/([^/]+)\/compare\/([^/]+)\/([^/]+)\.csv$/;

/** In place of the first moment: the snapshot before the second, covered or not. */
export const PREVIOUS = -1;

/** Servers and proxies refuse longer ones. */
const LONGEST_QUERY = 8_000;

type CsvFilter = ChangeFilter & SideFilters & { where?: RowFilter };

function url(name: string, path: string, onDestination: boolean, filter: CsvFilter): string {
  const { kinds, column, ...wheres } = filter;
  const query = String(
    new URLSearchParams({
      ...(onDestination && { side: "destination" }),
      ...(kinds && { kinds: kinds.join() }),
      ...(column !== undefined && { column }),
      ...Object.fromEntries(
        Object.entries(wheres).flatMap(([name, where]) => (where ? [[name, stringifyJson(where)]] : [])),
      ),
    }),
  );
  if (query.length > LONGEST_QUERY)
    throw new RowtrailError(
      "FILTER_TOO_LARGE",
      "The filter is too long for a URL. Shorten it, or page through `rows`.",
    );
  return `/pipelines/${encodeURIComponent(name)}/${path}.csv${query && `?${query}`}`;
}

export function stateUrl(name: string, { snapshot, destination }: TableState, where?: RowFilter): string {
  return url(name, `snapshots/${destination?.at.toISOString() ?? snapshot.number}`, destination !== undefined, {
    where,
  });
}

/** 0 stands for no rows. */
export function comparisonUrl(
  name: string,
  { older, newer, reversed, states, destination }: StateComparison,
  filter: ChangeFilter & SideFilters,
): string {
  const ends = destination
    ? [destination.older?.at.toISOString() ?? 0, destination.newer.at.toISOString()]
    : [states ? older.number : PREVIOUS, newer.number];
  return url(name, `compare/${(reversed ? ends.reverse() : ends).join("/")}`, destination !== undefined, filter);
}
