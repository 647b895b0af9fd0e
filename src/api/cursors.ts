import { RowtrailError } from "../base/index.js";

// A cursor is the name of a list and a place in it. The name keeps one list's cursor from passing for another's.

type Place = readonly (string | number)[];

/** Events have one order across pipelines, so queries and subscriptions take each other's cursors. */
export const EVENT_LIST = "events";

export function writeCursor(list: string, ...place: Place): string {
  return Buffer.from(JSON.stringify([list, ...place])).toString("base64url");
}

export function eventCursor({ position }: { position: number }): string {
  return writeCursor(EVENT_LIST, position);
}

export function badCursor(): RowtrailError {
  return new RowtrailError(
    "BAD_CURSOR",
    "That cursor didn't come from this list. Give one exactly as the list returned it, or leave `after` out.",
  );
}

function placeIn(list: string, cursor: string): Place {
  try {
    const [, ...place] = JSON.parse(Buffer.from(cursor, "base64url").toString());
    if (writeCursor(list, ...place) === cursor) return place;
  } catch {}
  throw badCursor();
}

/** All the numbers in a cursor, which has at least one; none without a cursor. */
export function cursorList(list: string, cursor: string | null | undefined): number[] {
  return cursor === null || cursor === undefined ? [] : cursorNumbers(list, cursor, placeIn(list, cursor).length || 1);
}

/** The `count` numbers in a cursor; none without a cursor. */
export function cursorNumbers(list: string, cursor: string | null | undefined, count: number): number[] {
  if (cursor === null || cursor === undefined) return [];
  const place = placeIn(list, cursor);
  if (place.length !== count || !place.every((part) => Number.isSafeInteger(part) && Number(part) >= 0)) {
    throw badCursor();
  }
  return place.map(Number);
}

export function cursorNumber(list: string, cursor: string | null | undefined): number | undefined {
  return cursorNumbers(list, cursor, 1)[0];
}

/** The encoded key in a cursor. */
export function cursorKey(list: string, cursor: string | null | undefined): string | undefined {
  if (cursor === null || cursor === undefined) return undefined;
  const [key] = placeIn(list, cursor);
  if (typeof key !== "string" || key.includes("\0")) throw badCursor();
  return key;
}
