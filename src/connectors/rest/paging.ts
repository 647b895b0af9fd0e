import { quote } from "../../base/index.js";
import { ExactNumber, isJsonObject, type Json, type JsonObject } from "../../rows/index.js";
import { nextInLinkHeader } from "./answers.js";
import type { Position } from "./client.js";
import { badAnswer, excerpt, incomplete } from "./errors.js";
import type { Page } from "./page.js";
import { lastRowOf, memberAt, nearPath } from "./paths.js";
import { followed } from "./send.js";
import { impliedType, type Paging } from "./settings.js";

/** What has been read. */
export interface Count {
  pages: number;
  rows: number;
}

/** One way of paging. */
export interface Pager {
  first: Position;
  /** Undefined when `page` was the last. `read` includes `page`. */
  next(page: Page, read: Count): Position | undefined;
  /** Only where we count pages or rows ourselves: the position after so many, and the size that is asked for. */
  counting?: { after(read: Count): Position; size: number };
  /** Whether the settings have so far matched nothing in the answers. */
  isBlind?(): boolean;
  /** What to check when the API gives the same page again. */
  settings: string;
}

const V1_PAGE_SIZE = 10;

function sizeParameter({ pageSizeQuery = "pageSize", pageSize }: Paging, fallback?: number): JsonObject {
  const size = pageSize ?? fallback;
  return size === undefined ? {} : { [pageSizeQuery]: size };
}

// A short page never ends a read by number or offset: APIs cap the size that is asked for.
function byCounting(paging: Paging, parameter: (read: Count) => JsonObject, settings: string): Pager {
  const after = (read: Count) => ({ ...parameter(read), ...sizeParameter(paging, V1_PAGE_SIZE) });
  return {
    first: after({ pages: 0, rows: 0 }),
    next: ({ rows }, read) => (rows.length > 0 ? after(read) : undefined),
    counting: { after, size: paging.pageSize ?? V1_PAGE_SIZE },
    settings,
  };
}

function byPage(paging: Paging): Pager {
  const { pageQuery = "page", startPage = 0 } = paging;
  const settings = startPage === 0 ? "pageQuery, and set startPage: 1 if the API counts from 1" : "pageQuery";
  const pager = byCounting(paging, ({ pages }) => ({ [pageQuery]: startPage + pages }), settings);
  return {
    ...pager,
    // An API that counts from 1 may have nothing on page 0.
    next: (page, read) => (startPage + read.pages === 1 ? pager.counting?.after(read) : pager.next(page, read)),
  };
}

function byOffset(paging: Paging): Pager {
  return byCounting(paging, ({ rows }) => ({ [paging.offsetQuery ?? "offset"]: rows }), "offsetQuery");
}

/** Finds the cursor or link that a setting names. The last page may lack it, so only a near name shows a slip. */
function pointer(paging: Paging, inBody: "cursorPath" | "nextPath", inHeader: "cursorHeader" | "nextHeader") {
  const setting = paging[inHeader] ? inHeader : inBody;
  const name = paging[setting] ?? "";
  let wasSeen = false;

  function refuseSlip({ answer, body, envelope, items }: Page): void {
    const members = setting === inHeader ? Object.entries(answer.headers) : [...envelope, ...lastRowOf(body, items)];
    const near = nearPath(name, members);
    if (near === undefined) return;
    const advice = `Set pagination: {${setting}: ${excerpt(near)}}.`;
    throw incomplete(`${setting} is ${quote(name)}, which is in no answer, but ${excerpt(near)} is. ${advice}`);
  }

  function read(page: Page): Json | undefined {
    const value = setting === inHeader ? page.answer.headers[name.toLowerCase()] : memberAt(page.body, name);
    wasSeen ||= value !== undefined;
    if (!wasSeen) refuseSlip(page);
    if (value == null || value === "" || value === false || (setting === inHeader && value === "null"))
      return undefined;
    if (typeof value === "string" || typeof value === "number" || value instanceof ExactNumber) return value;
    const inside = isJsonObject(value) ? ", which may have to name a member of it" : "";
    throw badAnswer(`${quote(name)} in the answer isn't text or a number. Check ${setting}${inside}.`);
  }

  return { read, setting, wasSeen: () => wasSeen };
}

function byCursor(paging: Paging): Pager {
  const { read, setting, wasSeen } = pointer(paging, "cursorPath", "cursorHeader");
  return {
    first: sizeParameter(paging),
    next(page) {
      const cursor = read(page);
      return cursor === undefined ? undefined : { [paging.cursorQuery ?? "cursor"]: cursor, ...sizeParameter(paging) };
    },
    isBlind: () => !wasSeen(),
    settings: `cursorQuery, ${setting} and morePath`,
  };
}

function byLink(paging: Paging): Pager {
  const { read } = pointer(paging, "nextPath", "nextHeader");
  return {
    first: sizeParameter(paging),
    next(page) {
      const link = (paging.nextPath ?? paging.nextHeader) ? read(page) : nextInLinkHeader(page.answer);
      return link === undefined ? undefined : followed(String(link), page.answer.url);
    },
    settings: "the API's next links",
  };
}

/** V1 knows only page numbers. A Link header knows better how large the API's pages really are. */
function byPageOrLink(paging: Paging): Pager {
  let pager = byPage(paging);
  return {
    ...pager,
    get counting() {
      return pager.counting;
    },
    next(page, read) {
      const link = read.pages === 1 ? nextInLinkHeader(page.answer) : undefined;
      const { url } = page.answer;
      if (link && URL.canParse(link, url.href) && new URL(link, url).origin === url.origin) pager = byLink(paging);
      return pager.next(page, read);
    },
  };
}

const onePage = (): Pager => ({ first: {}, next: () => undefined, isBlind: () => true, settings: "pagination" });
const PAGERS = { page: byPage, offset: byOffset, cursor: byCursor, link: byLink, none: onePage };

export function pagerFor(paging: Paging): Pager {
  if (paging.enabled === false) return onePage();
  const type = paging.type ?? impliedType(paging);
  if (type) return PAGERS[type](paging);
  const isEnabled = paging.enabled ?? paging.pageSize ?? paging.pageSizeQuery ?? paging.pageQuery ?? paging.startPage;
  return isEnabled === undefined ? onePage() : byPageOrLink(paging);
}

function partsOf(position: Position): [name: string, value: string][] {
  if (!(position instanceof URL)) return Object.entries(position).map(([name, value]) => [name, String(value)]);
  return [...position.searchParams, ...position.pathname.split("/").map((step): [string, string] => ["", step])];
}

/** Whether a link or cursor is a page number or an offset in disguise: `?page=2`, `20`, or `offset:20` in base64. */
export function isCount(next: Position, before: Position, { pages, rows }: Count): boolean {
  const unchanged = new Set(partsOf(before).map(String));
  return partsOf(next).some(([name, value]) => {
    if (unchanged.has(String([name, value]))) return false;
    if (/(page|offset|skip)\]?$/i.test(name) && !/per.?page/i.test(name) && /^\d+$/.test(value)) return true;
    const decoded = Buffer.from(value, "base64").toString("latin1");
    const numbers = `${value} ${/^[ -~]+$/.test(decoded) ? decoded : ""}`.match(/\d+/g) ?? [];
    return numbers.some((number) => [pages, pages + 1, rows - 1, rows, rows + 1].includes(Number(number)));
  });
}
