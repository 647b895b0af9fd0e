import { counted, figure, quote } from "../../base/index.js";
import { badAnswer, incomplete } from "./errors.js";
import type { Page } from "./page.js";
import type { Count, Pager } from "./paging.js";
import { hintFor } from "./paths.js";
import { impliedType, type Paging } from "./settings.js";
import { ANY_PAGING, apparentTotals, hintOfMore, type SignOfMore, saysLast, signOfMore, type Total } from "./signs.js";

/** What has been read, held against what the API says that there is. */
export interface Tally extends Count {
  largestPage: number;
  /** The stated total has changed on the way, so rows were added or removed. */
  hasMoved: boolean;
  /** The rows that were read make up the stated total. */
  isComplete(): boolean;
  signOfMore(page: Page): SignOfMore | undefined;
  saysLast(page: Page): boolean;
  add(page: Page): void;
  /** Throws unless `last` can be the end of the table. */
  finish(last: Page): void;
}

const MAX_EMPTY_PAGES = 1_000;
const IGNORE_TOTAL = "If that isn't the number of rows, set pagination.totalQuery to where it is, or to false.";

/** A total as it stood last, and how it has changed during the read. */
interface Course extends Total {
  lowest: number;
  highest: number;
  largestStep: number;
  /** "30 to 29". */
  firstChange?: string;
}

function advanced(course: Course | undefined, { count, place }: Total): Course {
  const { count: before = count, lowest = count, highest = count, largestStep = 0, firstChange } = course ?? {};
  return {
    count,
    place,
    lowest: Math.min(lowest, count),
    highest: Math.max(highest, count),
    largestStep: Math.max(largestStep, Math.abs(before - count)),
    firstChange: firstChange ?? (before === count ? undefined : `${before} to ${count}`),
  };
}

function miscount({ count, place, firstChange }: Course, rows: number, advice: string): Error {
  const stated = `the API states ${counted(count, "row")} in all (${place}), but gave ${figure(rows)}.`;
  const next = firstChange ? `The number went from ${firstChange} on the way. Try again.` : advice;
  return incomplete(`${stated} ${next} ${IGNORE_TOTAL}`, firstChange !== undefined);
}

function noTotal({ answer, envelope }: Page, name: string, inHeader: boolean): Error {
  const place = `${inHeader ? "in the header" : "at"} ${quote(name)}`;
  const hint = hintFor(name, inHeader ? Object.entries(answer.headers) : envelope);
  return badAnswer(`the answer has no number of rows ${place}.${hint} Correct pagination.totalQuery, or leave it out.`);
}

export function startTally(paging: Paging, pager: Pager): Tally {
  const checksTotals = paging.type !== "none";
  let total: Course | undefined;
  /** By place. They only show that rows are missing, since one may be a page's own size. */
  const apparent = new Map<string, Course>();
  let [emptyPages, filledPages] = [0, 0];
  // As the API counts them: without an empty page 0, or the empty one past the end.
  const pagesRead = () => Math.max(1, pager.counting ? filledPages : tally.pages - Math.min(emptyPages, 1));

  function noteTotals(page: Page): void {
    // Past the end, some APIs state a total of 0.
    if (page.total && (page.total.count > 0 || page.rows.length > 0 || tally.pages === 1)) {
      total = advanced(total, page.total);
    }
    if (!total && paging.totalQuery && page.answer.status !== 204) {
      throw noTotal(page, paging.totalQuery, paging.totalQueryIn === "header");
    }
    for (const stated of paging.totalQuery === undefined ? apparentTotals(page) : []) {
      const course = apparent.get(stated.place);
      if (stated.count > page.rows.length && (course || tally.pages === 1)) {
        apparent.set(stated.place, advanced(course, stated));
      }
    }
    tally.hasMoved = [total, ...apparent.values()].some((course) => course?.firstChange);
  }

  /** By position, the list ends at its latest total. A cursor also counts rows that have gone since it passed them. */
  function isUnmet({ count, lowest, largestStep }: Course): boolean {
    // The end may have moved between the last two requests, which the way back makes up for.
    const slack = Math.min(2 * largestStep, tally.largestPage);
    return tally.rows < (pager.counting ? count : lowest) - slack;
  }

  const tally: Tally = {
    pages: 0,
    rows: 0,
    largestPage: 0,
    hasMoved: false,
    // Rows that a cursor has passed stay counted when they are removed, so there the two can meet in the middle.
    isComplete: () => total?.count === tally.rows && (pager.counting !== undefined || !tally.hasMoved),
    signOfMore: (page) => signOfMore(page, paging.totalQuery === false ? undefined : pagesRead()),
    saysLast: (page) => saysLast(page, { pages: pagesRead(), rows: tally.rows }),
    add(page) {
      tally.pages++;
      tally.largestPage = Math.max(tally.largestPage, page.rows.length);
      if (page.rows.length > 0) filledPages++;
      tally.rows += page.rows.length;
      emptyPages = page.rows.length === 0 ? emptyPages + 1 : 0;
      if (emptyPages > MAX_EMPTY_PAGES) {
        throw incomplete(`paging isn't advancing: over ${counted(MAX_EMPTY_PAGES, "page")} in a row were empty.`);
      }
      if (!checksTotals) return;
      noteTotals(page);
      if (total && page.rows.length > 0 && tally.rows > (pager.counting ? total.count : total.highest)) {
        throw miscount(total, tally.rows, "Try again.");
      }
    },
    finish(last) {
      if (!checksTotals) return;
      const isUnguided = paging.morePath === undefined;
      const hint =
        isUnguided && pager.isBlind?.() && !tally.isComplete()
          ? hintOfMore(last, impliedType(paging) !== undefined)
          : undefined;
      const more = (isUnguided ? tally.signOfMore(last) : undefined) ?? hint;
      const advice = `Set ${more?.advice ?? ANY_PAGING}.`;
      const unmet = (total ? [total] : [...apparent.values()]).find(isUnmet);
      if (unmet) throw miscount(unmet, tally.rows, advice);
      // A total that is met outweighs other signs, unless it may be the size of the only page that was asked for.
      if (!more || (tally.isComplete() && !pager.isBlind?.())) return;
      if (!more.isStated && last.rows.length === 0 && tally.pages > 1) return;
      const otherwise = pager.isBlind?.()
        ? " If this one answer is all that you want, set pagination: {type: none}."
        : "";
      throw incomplete(
        `the answer has ${more.sign}, so rows ${more === hint ? "may be" : "are"} missing. ${advice}${otherwise}`,
      );
    },
  };
  return tally;
}
