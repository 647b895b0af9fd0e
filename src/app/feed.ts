// Cursors of delivered changes, which the API and the command line take from each other.

import { RowtrailError } from "../base/index.js";
import { comparePlaces, type LogPlace, placeAfter } from "../history/index.js";

export function feedCursor({ position, id }: LogPlace): string {
  return Buffer.from(`["delivered",${position},${id}]`).toString("base64url");
}

/** Where a cursor points. One past the log's `newest` position is from another store, and would silently skip changes. */
export function feedPlace(cursor: string | null | undefined, newest: number): LogPlace | undefined {
  if (cursor === null || cursor === undefined) return undefined;
  const [, position = 0, id = 0] = /,(\d{1,15}),(\d{1,15})\]$/.exec(Buffer.from(cursor, "base64url").toString()) ?? [];
  const place = { position: Number(position), id: Number(id) };
  if (feedCursor(place) === cursor && comparePlaces(place, placeAfter(newest)) <= 0) return place;
  throw new RowtrailError(
    "BAD_CURSOR",
    "That cursor didn't come from this store's delivered changes. Give one exactly as it came with a change, or leave it out.",
  );
}
