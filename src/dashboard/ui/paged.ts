import { usePlace } from "../shell/router.tsx";
import { positiveInteger } from "./format.ts";

/** The URL's page of a list that the browser has whole, or else its last page. `pager` has the props for a Pager. */
export function usePaged<Item>(all: readonly Item[], size: number) {
  const last = Math.floor(Math.max(all.length - 1, 0) / size) * size;
  const start = Math.min(positiveInteger(usePlace().params.get("after")) ?? 0, last);
  const items = all.slice(start, start + size);
  const pageInfo = { hasNextPage: start + size < all.length, endCursor: String(start + size) };
  return { items, pager: { pageInfo, shown: items.length, total: all.length } };
}
