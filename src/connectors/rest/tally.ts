import { hash } from "node:crypto";
import { counted, figure, quote } from "../../rows/errors.js";
import { type JsonObject, stringifyJson } from "../../rows/json.js";
import { badAnswer, incomplete } from "./errors.js";
import { apparentTotals, type Page, signOfMore, type Total } from "./page.js";
import type { Paging } from "./settings.js";

/** What has been read, held against what the API says that there is. */
export interface Tally {
  pages: number;
  rows: number;
  total: Total | undefined;
  /** The number of the earlier page that had these rows. */
  earlierCopyOf(page: Page): number | undefined;
  add(page: Page): void;
  /** Throws unless `last` can be the end of the table. */
  finish(last: Page): void;
}

const MAX_EMPTY_PAGES = 1_000;
const IGNORE_TOTAL = "If that isn't the number of rows, set pagination.totalQuery to where it is, or to false.";

/** By key where the rows have it, so that a time of reading in each row can't make a repeated page look new. */
function fingerprint(rows: JsonObject[], key: readonly string[]): string {
  const hasKey = rows.every((row) => key.every((name) => row[name] != null));
  return hash("sha256", stringifyJson(hasKey ? rows.map((row) => key.map((name) => row[name])) : rows), "base64");
}

function miscount({ count, place }: Total, rows: number, advice: string): Error {
  const gave = `but gave ${figure(rows)}`;
  return incomplete(`the API states ${counted(count, "row")} in all (${place}), ${gave}. ${advice} ${IGNORE_TOTAL}`);
}

export function startTally(paging: Paging, key: readonly string[]): Tally {
  const identity = key.length > 0 ? key : ["id"];
  const pageNumbers = new Map<string, number>();
  const checksTotals = paging.type !== "none";
  let apparent: Total[] = [];
  let emptyPages = 0;

  function noteTotal({ total, answer }: Page): void {
    if (!total && !tally.total && paging.totalQuery && answer.status !== 204) {
      const place = `${paging.totalQueryIn === "header" ? "in the header" : "at"} ${quote(paging.totalQuery)}`;
      throw badAnswer(`the answer has no number of rows ${place}. Correct pagination.totalQuery, or leave it out.`);
    }
    if (total && tally.total && total.count !== tally.total.count) {
      const change = `the stated number of rows (${total.place}) went from ${tally.total.count} to ${total.count}`;
      throw incomplete(`${change}, so rows may have moved between pages. Try again. ${IGNORE_TOTAL}`, true);
    }
    tally.total ??= total;
  }

  const tally: Tally = {
    pages: 0,
    rows: 0,
    total: undefined,
    earlierCopyOf: ({ rows }) => pageNumbers.get(fingerprint(rows, identity)),
    add(page) {
      tally.pages++;
      tally.rows += page.rows.length;
      emptyPages = page.rows.length === 0 ? emptyPages + 1 : 0;
      if (page.rows.length > 0) pageNumbers.set(fingerprint(page.rows, identity), tally.pages);
      if (emptyPages > MAX_EMPTY_PAGES) {
        throw incomplete(`paging isn't advancing: over ${counted(MAX_EMPTY_PAGES, "page")} in a row were empty.`);
      }
      if (!checksTotals) return;
      // Past the end, some APIs state a total of 0.
      if (page.rows.length > 0 || tally.pages === 1) noteTotal(page);
      if (tally.pages === 1 && paging.totalQuery === undefined) apparent = apparentTotals(page);
      if (tally.total && tally.rows > tally.total.count) throw miscount(tally.total, tally.rows, "Try again.");
    },
    finish(last) {
      if (!checksTotals || tally.total?.count === tally.rows) return;
      const more = paging.morePath === undefined ? signOfMore(last) : undefined;
      const advice = `Set ${more?.advice ?? "listRequest.pagination to match the API"}.`;
      const unmet = tally.total ?? apparent.find(({ count }) => count > tally.rows);
      if (unmet) throw miscount(unmet, tally.rows, advice);
      // Many APIs point onward from every page, the empty one at the end too.
      const isEmptyEnd = last.rows.length === 0 && tally.pages > 1;
      if (more && (more.isStated || !isEmptyEnd))
        throw incomplete(`the answer has ${more.sign}, so rows are missing. ${advice}`);
    },
  };
  return tally;
}
