import { quote } from "../../rows/errors.js";
import { ExactNumber, isJsonObject, type Json, type JsonObject } from "../../rows/json.js";
import { memberAt, nextInLinkHeader } from "./answers.js";
import type { Position } from "./client.js";
import { badAnswer } from "./errors.js";
import type { Page } from "./page.js";
import { followed } from "./send.js";
import { impliedType, type Paging } from "./settings.js";

/** One way of paging. */
export interface Pager {
  first: Position;
  /** Undefined when `page` was the last. `pages` and `rows` count what has been read, `page` included. */
  next(page: Page, read: { pages: number; rows: number }): Position | undefined;
  /** What to check when the API gives the same page again. */
  settings: string;
}

const V1_PAGE_SIZE = 10;

function sizeParameter({ pageSizeQuery = "pageSize", pageSize }: Paging, fallback?: number): JsonObject {
  const size = pageSize ?? fallback;
  return size === undefined ? {} : { [pageSizeQuery]: size };
}

// A short page never ends a read by number or offset: APIs cap the size that is asked for.
function byPage(paging: Paging): Pager {
  const { pageQuery = "page", startPage = 0 } = paging;
  const at = (pages: number) => ({ [pageQuery]: startPage + pages, ...sizeParameter(paging, V1_PAGE_SIZE) });
  return {
    first: at(0),
    // An API that counts from 1 may have nothing on page 0.
    next: ({ rows }, { pages }) => (rows.length > 0 || startPage + pages === 1 ? at(pages) : undefined),
    settings: startPage === 0 ? "pageQuery, and set startPage: 1 if the API counts from 1" : "pageQuery",
  };
}

function byOffset(paging: Paging): Pager {
  const at = (offset: number) => ({ [paging.offsetQuery ?? "offset"]: offset, ...sizeParameter(paging, V1_PAGE_SIZE) });
  return {
    first: at(0),
    next: ({ rows }, read) => (rows.length > 0 ? at(read.rows) : undefined),
    settings: "offsetQuery",
  };
}

function pointerAt(body: Json, path: string, setting: string): Json | undefined {
  const value = memberAt(body, path);
  if (value == null || value === "" || value === false) return undefined;
  if (typeof value === "string" || typeof value === "number" || value instanceof ExactNumber) return value;
  const inside = isJsonObject(value) ? ", which may have to name a member of it" : "";
  throw badAnswer(`${quote(path)} in the answer isn't text or a number. Check ${setting}${inside}.`);
}

function byCursor(paging: Paging): Pager {
  return {
    first: sizeParameter(paging),
    next({ body }) {
      const cursor = pointerAt(body, paging.cursorPath ?? "", "cursorPath");
      return cursor === undefined ? undefined : { [paging.cursorQuery ?? "cursor"]: cursor, ...sizeParameter(paging) };
    },
    settings: "cursorQuery, cursorPath and morePath",
  };
}

function byLink(paging: Paging): Pager {
  return {
    first: sizeParameter(paging),
    next({ answer, body }) {
      const link = paging.nextPath ? pointerAt(body, paging.nextPath, "nextPath") : nextInLinkHeader(answer);
      return link === undefined ? undefined : followed(String(link), answer.url);
    },
    settings: "the API's next links",
  };
}

/** V1 knows only page numbers. A Link header knows better how large the API's pages really are. */
function byPageOrLink(paging: Paging): Pager {
  const pager = byPage(paging);
  let hasLinks = false;
  return {
    ...pager,
    next(page, read) {
      const link = nextInLinkHeader(page.answer);
      const { url } = page.answer;
      if (read.pages === 1 && link && URL.canParse(link, url.href)) hasLinks = new URL(link, url).origin === url.origin;
      return (hasLinks ? byLink(paging) : pager).next(page, read);
    },
  };
}

const onePage = (): Pager => ({ first: {}, next: () => undefined, settings: "pagination" });
const PAGERS = { page: byPage, offset: byOffset, cursor: byCursor, link: byLink, none: onePage };

export function pagerFor(paging: Paging): Pager {
  if (paging.enabled === false) return onePage();
  const type = paging.type ?? impliedType(paging);
  if (type) return PAGERS[type](paging);
  const isEnabled = paging.enabled ?? paging.pageSize ?? paging.pageSizeQuery ?? paging.pageQuery ?? paging.startPage;
  return isEnabled === undefined ? onePage() : byPageOrLink(paging);
}
