import { counted, quote, within } from "../../rows/errors.js";
import { type JsonObject, stringifyJson } from "../../rows/json.js";
import type { ReadOptions } from "../types.js";
import { memberAt, reasonGiven } from "./answers.js";
import { type Client, type Position, refusal } from "./client.js";
import { badAnswer, incomplete, shownUrl } from "./errors.js";
import { type Page, readPage, signOfMore } from "./page.js";
import { pagerFor } from "./paging.js";
import { statusText } from "./send.js";
import type { ListRequest } from "./settings.js";
import { startTally } from "./tally.js";

const WITH_ROWS = [200, 201, 203, 204, 206];
const PAST_THE_END = [400, 404, 416, 422];

function statedMore({ body }: Page, morePath: string | undefined): boolean | undefined {
  if (morePath === undefined) return undefined;
  const more = memberAt(body, morePath);
  if (typeof more === "boolean") return more;
  throw badAnswer(`the answer has neither true nor false at ${quote(morePath)}. Check pagination.morePath.`);
}

/** The rows of each page. It ends only when the whole table was read, and throws otherwise. */
export async function* readPages(
  client: Client,
  list: ListRequest,
  { key, signal }: ReadOptions,
): AsyncGenerator<JsonObject[]> {
  const paging = list.pagination;
  const pager = pagerFor(paging);
  const tally = startTally(paging, key);
  const asked = new Set<string>();
  const stuck = (cause: string) => incomplete(`paging isn't advancing: ${cause}. Check ${pager.settings}.`);
  let largestPage = 0;

  /** Undefined when the stated total was reached, and the API has nothing further. */
  async function pageAt(position: Position): Promise<Page | undefined> {
    const isConfirming = tally.total?.count === tally.rows;
    const spelled = stringifyJson(position);
    if (asked.has(spelled)) {
      if (isConfirming) return undefined;
      throw stuck("the API points to a page that was already read");
    }
    asked.add(spelled);
    const answer = await client.ask(position);
    if (PAST_THE_END.includes(answer.status) && tally.pages > 0 && answer.url.origin === client.url.origin) {
      if (isConfirming) return undefined;
      const advice = "If that is how it ends a list, set pagination.totalQuery or morePath, or follow its next links.";
      throw incomplete(`the API answered ${statusText(answer)}${await reasonGiven(answer)}. ${advice}`);
    }
    if (!WITH_ROWS.includes(answer.status)) throw await refusal(answer, client);
    const page = await readPage(answer, list, isConfirming);
    const earlier = tally.earlierCopyOf(page);
    if (earlier === undefined) return page;
    if (isConfirming) return undefined;
    throw stuck(`the API gave the rows of page ${earlier} again`);
  }

  function positionAfter(page: Page): Position | undefined {
    const more = statedMore(page, paging.morePath);
    if (more === false) return undefined;
    const isShort = page.rows.length < largestPage;
    largestPage = Math.max(largestPage, page.rows.length);
    const next = pager.next(page, tally);
    if (more && !next) throw incomplete(`the API says that more follows, but not where. Check ${pager.settings}.`);
    // A total that ends on a full page may be a cap, or that page's own size, so one more page has to confirm it.
    const isOver = page.rows.length === 0 || (isShort && !more && !signOfMore(page));
    if (tally.total?.count === tally.rows && isOver) return undefined;
    if (next && tally.pages >= paging.maxPages) {
      throw incomplete(`there are more than ${counted(paging.maxPages, "page")}. Raise pageSize or maxPages.`);
    }
    return next;
  }

  for (let position: Position | undefined = pager.first, number = 1; position; number++) {
    try {
      const page = await pageAt(position);
      if (!page) return;
      tally.add(page);
      position = positionAfter(page);
      if (!position) tally.finish(page);
      yield page.rows;
    } catch (error) {
      signal.throwIfAborted();
      throw within(shownUrl(client.url) + (number > 1 ? `, page ${number}` : ""), error);
    }
  }
}
