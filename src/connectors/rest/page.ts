import { quote } from "../../rows/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../rows/json.js";
import { complaintOf, envelopeOf, jsonOf, memberAt, nextInLinkHeader } from "./answers.js";
import { badAnswer, excerpt, incomplete } from "./errors.js";
import type { ListRequest, Paging } from "./settings.js";
import type { HttpAnswer } from "./transport.js";

/** A number of rows in all, and where the API states it. */
export interface Total {
  count: number;
  place: string;
}

export interface Page {
  answer: HttpAnswer;
  body: Json;
  rows: JsonObject[];
  total: Total | undefined;
}

const TOTAL_HEADER = "X-Total-Count";
const V1_TOTAL_PATH = "page.count";
const TOTAL_NAME = /(^|\.)(count|total([_-]?(count|rows|items|records|results|entries|elements|size))?)$/i;
const MORE_NAME = /(^|\.)has[_-]?(more|next([_-]?page)?)$/i;
const NEXT_NAME = /(^|\.)(next[_-]?(page|records)?[_-]?(link|url|uri|token|cursor|offset|\.href|\.after)?)$/i;

function totalFrom(value: Json | undefined, place: string): Total | undefined {
  // The second form is Content-Range's: `items 0-99/130`.
  const digits = typeof value === "object" ? undefined : /^(?:.*\/)?(\d{1,15})$/.exec(String(value))?.[1];
  return digits === undefined ? undefined : { count: Number(digits), place };
}

function totalOf({ headers }: HttpAnswer, body: Json, { totalQuery, totalQueryIn }: Paging): Total | undefined {
  const inHeader = (name: string) => totalFrom(headers[name.toLowerCase()], `the ${name} header`);
  const inBody = (path: string) => totalFrom(memberAt(body, path), quote(path));
  if (totalQuery === false) return undefined;
  if (totalQuery !== undefined) return totalQueryIn === "header" ? inHeader(totalQuery) : inBody(totalQuery);
  return inBody(V1_TOTAL_PATH) ?? inHeader(TOTAL_HEADER);
}

function refuseReportedErrors(body: Json): void {
  const reported = [memberAt(body, "errors.0"), memberAt(body, "error")];
  if (!reported.some((error) => (isJsonObject(error) ? Object.keys(error).length > 0 : error))) return;
  const complaint = complaintOf(body);
  throw incomplete(`the answer reports an error${complaint ? ` (${excerpt(complaint)})` : ""}. Check the request.`);
}

function noRows(body: Json, items: string): never {
  const lists = envelopeOf(body).flatMap(([path, value]) => (Array.isArray(value) ? [excerpt(path)] : []));
  const complaint = complaintOf(body);
  const fault = items === "" ? "isn't a list of rows" : `has no list of rows at ${quote(items)}`;
  let advice = "Check listRequest.response.items.";
  if (Array.isArray(body)) advice = "It is a list itself, so leave out listRequest.response.items.";
  else if (lists.length > 0) advice = `Set listRequest.response.items to ${lists.slice(0, 5).join(" or ")}.`;
  throw badAnswer(`the answer ${fault}${complaint ? `, and says ${excerpt(complaint)}` : ""}. ${advice}`);
}

export async function readPage(answer: HttpAnswer, list: ListRequest, totalReached: boolean): Promise<Page> {
  const { response, pagination } = list;
  const body = answer.status === 204 ? null : await jsonOf(answer);
  if (!/^errors?\b/.test(response.items)) refuseReportedErrors(body);
  const total = totalOf(answer, body, pagination);
  // Only the API's own word that there is nothing tells a missing list from an error.
  const mayBeEmpty = answer.status === 204 || total?.count === 0 || totalReached;
  const items = memberAt(body, response.items) ?? (mayBeEmpty ? [] : undefined);
  if (!Array.isArray(items)) return noRows(body, response.items);
  if (items.every(isJsonObject)) return { answer, body, rows: items, total };
  const position = items.findIndex((item) => !isJsonObject(item)) + 1;
  throw badAnswer(`item ${position} of the list isn't an object, so it can't be a row. Check response.items.`);
}

export interface SignOfMore {
  sign: string;
  /** The setting that would follow it. */
  advice: string;
  /** The API says in so many words that there is more. */
  isStated: boolean;
}

/** How a page shows that another follows, in the ways that APIs usually do. */
export function signOfMore({ answer, body }: Page): SignOfMore | undefined {
  const members = envelopeOf(body);
  const flag = members.find(([path, value]) => MORE_NAME.test(path) && typeof value === "boolean");
  const isStated = flag?.[1] === true;
  if (nextInLinkHeader(answer)) {
    return { sign: "a Link header with a next page", advice: "pagination: {type: link}", isStated };
  }
  if (flag && !isStated) return undefined;
  const next = members.find(([path, value]) => NEXT_NAME.test(path) && value && !isJsonObject(value));
  if (next) {
    const setting = /^(https?:|\/|\?)/.test(String(next[1])) ? "nextPath" : "cursorPath";
    return {
      sign: `a value at ${excerpt(next[0])}`,
      advice: `pagination: {${setting}: ${excerpt(next[0])}}`,
      isStated,
    };
  }
  return (
    flag && { sign: `${excerpt(flag[0])} set to true`, advice: "listRequest.pagination to match the API", isStated }
  );
}

/** What looks like a number of rows in all, though no setting says so. */
export function apparentTotals({ answer, body }: Page): Total[] {
  const range = answer.headers["content-range"];
  return [
    range?.startsWith("bytes") ? undefined : totalFrom(range, "the Content-Range header"),
    ...envelopeOf(body).map(([path, value]) => (TOTAL_NAME.test(path) ? totalFrom(value, excerpt(path)) : undefined)),
  ].filter((total) => total !== undefined);
}
