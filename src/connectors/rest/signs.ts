// How APIs say that a list goes on or ends, in the body or in headers, whether or not a setting points there.
import { counted } from "../../base/index.js";
import { isJsonObject, type Json, tryJson } from "../../rows/index.js";
import { nextInLinkHeader } from "./answers.js";
import { excerpt } from "./errors.js";
import { envelopeOf, type Member, squashed } from "./paths.js";
import type { HttpAnswer } from "./transport.js";

/** A number of rows or pages in all, and where the API states it. */
export interface Total {
  count: number;
  place: string;
}

/** One thing that an answer says besides its rows. */
export interface Clue {
  /** Squashed, and also with the name before it, since `next.href` says what `nextHref` does. */
  names: string[];
  value: Json;
  /** For messages. */
  place: string;
  /** The setting that would follow it as a cursor or a link. */
  setting: string;
}

const ROWS = "(row|item|record|result|entry|entrie|element|hit|match|matche|object|doc|document)s?";
const POINTER = "(link|url|uri|href|path|token|cursor|offset|marker|key|id|start|index|position|after|number|num|no)";
const named = (...forms: string[]) => new RegExp(`^(${forms.join("|")})$`);

const TOTAL = named(
  `count|(all|full|overall|grand)(count|total)|total(count|size|value|found|available)?`,
  `(total|num|nb|(total)?(number|num|no)of)(${ROWS}|found|matched)(count)?|(number)matched|${ROWS}(count|total)`,
);
const PAGES = named(
  "(total|num|nb|max|(total)?(number|no)of)?pages|(total)?pages?count|pagestotal|(total|last|max)page(number)?",
  "pag(es?|ing|ination|er)last",
);
const PAGE_SIZE = named(`(${ROWS})?perpage|page(size|len|limit)|limit|maxresults`);
const REMAINING = named(`remaining(count|pages|${ROWS})?|(${ROWS}|pages)(remaining|left)`);
const HAS_MORE = named(
  `(has|is)?more(${ROWS}|data|pages)?(available|incollection|exists?)?|hasnext(page)?|next(page)?`,
);
const IS_LAST = named("(is)?last(page)?|endof(stream|list|results|data)");
// Being false, it says nothing about further pages.
const IS_CUT = named("(is|results?)?(truncated|partial|incomplete)(results)?|exceededtransferlimit");
const IS_DONE = named("(is)?(done|complete)");
const NEXT = named(
  `next(page|batch|${ROWS})?(max|start|paging|continuation|partition)?${POINTER}?`,
  "(ms)?continuation(token|marker)?|continue|lastevaluatedkey|resumptiontoken|nextrange",
);
/** Some APIs give these on the last page too, or echo them. */
const BOOKMARK = named(
  "(end|after|last|page|paging|pagination)?cursor|after(url|token)?|startingafter|(page|paging|pagination)token",
  "scroll(id|token|param)|marker|bookmark|(query)?locator",
);
const ABOUT_OTHER_THINGS = /rate.?limit|quota|credit|throttl|usage|retry|request|prev|shard/i;
const ABOUT_THE_LIST = /meta|pag|link|cursor|info|summary|header|result|response|search|query|scroll|list/i;

function bodyClue([path, value]: Member, rows: string): Clue {
  const steps = path.split(".");
  // `page.count` is the number of rows, and `pageCount` that of pages.
  const lasts = /(^|\.)page\.count$/i.test(path) ? [steps.slice(-1)] : [steps.slice(-1), steps.slice(-2)];
  const names = lasts.map((last) => squashed(last.join("")));
  // `total_users` counts the list named `users`.
  const generic = rows ? names.map((name) => name.replace(rows, "rows")) : [];
  const setting = `${isLink(value) ? "nextPath" : "cursorPath"}: ${excerpt(path)}`;
  return { names: [...names, ...generic], value, place: excerpt(path), setting };
}

function headerClues(header: string, text: string): Clue[] {
  const place = `the ${header} header`;
  const json = text.startsWith("{") ? tryJson(text) : undefined;
  if (json) return envelopeOf(json).map((member) => ({ ...bodyClue(member, ""), place, setting: "" }));
  // Any words may come first, as in X-WP-TotalPages, but a last word alone says too little: X-Cache-Count.
  const words = header
    .replace(/^x-/, "")
    .replace(/^(.*-)?pag(ination|ing)-/, "")
    .split("-");
  const names = words.map((_word, index) => squashed(words.slice(index).join("")));
  const telling = names.filter(
    (name, index) => index === 0 || !/^(count|limit|remaining|last|done|complete)$/.test(name),
  );
  const setting = `${isLink(text) ? "nextHeader" : "cursorHeader"}: ${excerpt(header)}`;
  return [{ names: telling, value: text, place, setting }];
}

/** A record beside the rows, such as their owner, whose `total` or `pages` are its own. */
function isOtherRecord([path, value]: Member, items: string): boolean {
  if (!isJsonObject(value) || `${items.replace(/^\$\./, "")}.`.startsWith(`${path}.`)) return false;
  return ["id", "name", "title"].some((name) => Object.hasOwn(value, name)) && !ABOUT_THE_LIST.test(path);
}

export function cluesIn({ headers }: HttpAnswer, envelope: Member[], items: string): Clue[] {
  const rows = squashed(items.slice(items.lastIndexOf(".") + 1));
  const records = envelope.filter((member) => isOtherRecord(member, items)).map(([path]) => `${path}.`);
  const isRelevant = ([path]: Member) =>
    !records.some((record) => path.startsWith(record) && !/next|more/i.test(path)) &&
    !ABOUT_OTHER_THINGS.test(path.replace(items.replace(/[^.]*$/, ""), "").replace(items, ""));
  return [
    ...envelope.filter(isRelevant).map((member) => bodyClue(member, rows)),
    ...Object.entries(headers).flatMap(([name, text]) =>
      ABOUT_OTHER_THINGS.test(name) || /time|duration/.test(name) ? [] : headerClues(name, text),
    ),
  ];
}

const isLink = (value: Json) => typeof value === "string" && /^(https?:|\/|\?)/.test(value);
const having = (clues: Clue[], pattern: RegExp) =>
  clues.filter(({ names }) => names.some((name) => pattern.test(name)));

/** True or false, also as text or as 1 and 0. */
export function truthOf(value: Json | undefined): boolean | undefined {
  const text = typeof value === "object" ? "" : String(value).toLowerCase();
  return /^(true|1|yes)$/.test(text) || (/^(false|0|no)$/.test(text) ? false : undefined);
}

export function totalFrom(value: Json | undefined, place: string): Total | undefined {
  // The second form is Content-Range's: `items 0-99/130`.
  const digits = typeof value === "object" ? undefined : /^(?:[\w =*-]*\/)?(\d{1,15})$/.exec(String(value))?.[1];
  return digits === undefined ? undefined : { count: Number(digits), place };
}

function numbers(clues: Clue[], pattern: RegExp): Total[] {
  return having(clues, pattern).flatMap(({ value, place }) => totalFrom(value, place) ?? []);
}

/** A number under such a name is a page's, and no flag. */
function flag(clues: Clue[], pattern: RegExp, truth: boolean): Clue | undefined {
  const isNumber = ({ names, value }: Clue) => /^\d$/.test(String(value)) && /^(next|last)/.test(names[0] ?? "");
  return having(clues, pattern).find((clue) => truthOf(clue.value) === truth && !isNumber(clue));
}

function pointsOn({ names, value }: Clue): boolean {
  if (isJsonObject(value)) return Object.values(value).some(Boolean) && !names.includes("next");
  return !Array.isArray(value) && !/^(|null|none|true|false|0|-1)$/i.test(String(value));
}

interface Said {
  answer: HttpAnswer;
  clues: Clue[];
  rows: unknown[];
}

const deniesMore = (clues: Clue[]) => Boolean(flag(clues, HAS_MORE, false) ?? flag(clues, IS_LAST, true));

/** What looks like a number of rows in all, though no setting says so. */
export function apparentTotals({ answer, clues }: Said): Total[] {
  const range = answer.headers["content-range"];
  const inRange = range?.startsWith("bytes") ? undefined : totalFrom(range, "the Content-Range header");
  return [...(inRange ? [inRange] : []), ...numbers(clues, TOTAL)];
}

/** Whether the answer says that it is the last, once so much is read. */
export function saysLast(said: Said, { pages, rows }: { pages: number; rows: number }): boolean {
  const { clues } = said;
  // A bare `count` may be the page's own.
  const isMet = ({ count, place }: Total) => count === rows && (rows > said.rows.length || !/[".]count"/.test(place));
  const next = having(clues, NEXT);
  return (
    deniesMore(clues) ||
    apparentTotals(said).some(isMet) ||
    numbers(clues, PAGES).some(({ count }) => count === pages) ||
    (next.length > 0 && !next.some(pointsOn) && !flag(clues, HAS_MORE, true))
  );
}

export interface SignOfMore {
  /** Follows "the answer has". */
  sign: string;
  /** The setting that would follow it. */
  advice: string;
  /** The API says in so many words that there is more. Many point onward from every page, the empty last one too. */
  isStated: boolean;
}

export const ANY_PAGING = "listRequest.pagination to match the API";

function adviceFor({ setting, value }: Clue): string {
  if (!setting || isJsonObject(value)) return ANY_PAGING;
  return `pagination: {${setting}}${isLink(value) ? "" : ", and its cursorQuery to the parameter that takes the value"}`;
}

function statementOfMore(clues: Clue[], pages: number | undefined): string | undefined {
  const set = flag(clues, HAS_MORE, true) ?? flag(clues, IS_CUT, true);
  if (set) return `${set.place} set to true`;
  const unset = flag(clues, IS_LAST, false);
  if (unset) return `${unset.place} set to false`;
  if (pages === undefined) return undefined;
  const all = numbers(clues, PAGES).find(({ count }) => count > pages);
  if (all) return `a count of ${counted(all.count, "page")} (${all.place})`;
  const left = deniesMore(clues) ? undefined : numbers(clues, REMAINING).find(({ count }) => count > 0);
  return left && `a count of what remains (${left.place})`;
}

/** How an answer shows that another follows. Without `pages`, the number read so far, its counts aren't heeded. */
export function signOfMore({ answer, clues }: Said, pages?: number): SignOfMore | undefined {
  const statement = statementOfMore(clues, pages);
  const isStated = statement !== undefined;
  if (nextInLinkHeader(answer)) {
    return { sign: "a Link header with a next page", advice: "pagination: {type: link}", isStated };
  }
  const next = deniesMore(clues) ? undefined : having(clues, NEXT).find(pointsOn);
  if (next) return { sign: `a value at ${next.place}`, advice: adviceFor(next), isStated };
  const bookmark = bookmarkIn(clues);
  return isStated ? { sign: statement, advice: bookmark ? adviceFor(bookmark) : ANY_PAGING, isStated } : undefined;
}

function bookmarkIn(clues: Clue[]): Clue | undefined {
  // An offset that isn't a number is a cursor.
  const offsets = having(clues, /^offset$/).filter(({ value }) => Number.isNaN(Number(value)));
  return [...having(clues, BOOKMARK), ...offsets].find((clue) => pointsOn(clue) && !isJsonObject(clue.value));
}

/** Weaker signs, for an answer that no setting leads on from: it looks like one page, and doesn't claim to be all. */
export function hintOfMore(said: Said, hasCursorSetting: boolean): SignOfMore | undefined {
  const { answer, clues, rows } = said;
  if (rows.length === 0 || saysLast(said, { pages: 1, rows: rows.length })) return undefined;
  const hint = (sign: string, advice = ANY_PAGING) => ({ sign, advice, isStated: false });
  const bookmark = bookmarkIn(clues);
  if (bookmark) return hint(`a value at ${bookmark.place}`, adviceFor(bookmark));
  // There, a full page without a cursor is a table that just fills it.
  if (hasCursorSetting) return undefined;
  const size = numbers(clues, PAGE_SIZE).find(({ count }) => count === rows.length);
  if (size) return hint(`as many rows as a page holds (${size.place})`);
  const unfinished = flag(clues, IS_DONE, false);
  if (unfinished) return hint(`${unfinished.place} set to false`);
  return answer.status === 206 ? hint("the status 206 Partial Content") : undefined;
}
