// What follows a sheet's rows when they change: ranges, links, and the texts that cells share.
import type { Spool } from "../spool.js";
import { childFor, childrenOf, setAttribute, type XmlElement } from "../xml/elements.js";
import { cut, textOfPiece } from "../xml/parse.js";
import { rangeOf } from "./grid.js";
import { dropChildren, editPart, PART_LIMITS } from "./parts.js";
import { columnLetters } from "./rows.js";
import { partOf, relationOf, relationsPart, type Sheet, type Workbook } from "./workbook.js";

/** What a delivery has done to a sheet's rows. */
export interface Moves {
  header: number;
  /** The table's last row, as it was and as it is. */
  lastBefore: number;
  last: number;
  /** The rows that were taken out, so that those below moved up. In order. */
  closed: number[];
}

function closedAbove({ closed }: Moves, row: number): number {
  let [low, high] = [0, closed.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((closed[middle] ?? 0) < row) low = middle + 1;
    else high = middle;
  }
  return low;
}

const reference = (left: number, top: number, right: number, bottom: number) =>
  `${columnLetters(left)}${top}:${columnLetters(right)}${bottom}`;

/** Makes a filter or a table that starts at the header cover the rows. */
export function fitRange(element: XmlElement, moves: Moves): void {
  const { left, top, right, bottom } = rangeOf(element.attributes.ref);
  if (top !== moves.header) return;
  const spare = bottom > moves.lastBefore ? bottom - moves.closed.length : 0;
  setAttribute(element, "ref", reference(left, top, right, Math.max(top + 1, moves.last, spare)));
  // How it was last sorted names rows that may be gone.
  dropChildren(element, ({ local }) => local === "sortState");
  for (const filter of childrenOf(element, "autoFilter")) fitRange(filter, moves);
}

/** A link moves with its row, and goes with its cell's value: an address is in both. */
export async function followLinks(sheet: Sheet, links: XmlElement, moves: Moves, emptied: ReadonlySet<string>) {
  const isGone = ({ attributes }: XmlElement) => emptied.has(attributes.ref ?? "");
  const unused = new Set(childrenOf(links).map(({ attributes }) => relationOf(attributes)));
  dropChildren(links, isGone);
  for (const link of childrenOf(links)) {
    unused.delete(relationOf(link.attributes));
    const moved = link.attributes.ref?.replace(/\d+/g, (row) => String(Number(row) - closedAbove(moves, Number(row))));
    setAttribute(link, "ref", moved);
  }
  unused.delete(undefined);
  if (unused.size === 0) return;
  await editPart(sheet.archive, relationsPart(sheet.part), (root) =>
    dropChildren(root, ({ attributes }) => unused.has(attributes.Id)),
  );
}

async function withoutUsed({ archive, relations }: Workbook, numbers: Set<number>): Promise<void> {
  for (const { part } of relations.filter(({ kind }) => /sheet$/i.test(kind))) {
    let [isShared, number] = [false, ""];
    const stream = archive.stream(part, {
      open(name, { t }) {
        if (name === "c") isShared = t === "s";
        number = "";
      },
      text(piece) {
        if (isShared) number += piece;
      },
      close(name) {
        if (isShared && name === "v") numbers.delete(Number(number));
      },
    });
    for await (const _ of stream);
  }
}

/** A text that no cell has any more would stay in the file, even after an erasure. The others keep their numbers. */
export async function forgetTexts(
  book: Workbook,
  released: Set<number>,
  spool: Spool,
  signal: AbortSignal,
): Promise<void> {
  const { archive } = book;
  const part = partOf(book, "sharedStrings");
  if (released.size > 0) await withoutUsed(book, released);
  if (!part || released.size === 0) return;
  const from = spool.count();
  let number = 0;
  for await (const pieces of cut(archive.place, archive.texts(part), (_, depth) => depth === 1, PART_LIMITS)) {
    for (const piece of pieces) {
      if (piece.kind !== "whole" || piece.element.local !== "si") continue;
      if (released.has(number++)) piece.element.content = [childFor(piece.element, "t")];
    }
    await spool.add(pieces.map(textOfPiece).join(""));
  }
  const to = spool.count();
  archive.put(part, () => spool.replay(String, signal, from, to));
}
