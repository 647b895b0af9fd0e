import { quote } from "../../base/index.js";
import { isJsonObject, type Json, type JsonObject } from "../../rows/index.js";
import { complaintOf, jsonOf } from "./answers.js";
import { badAnswer, excerpt, incomplete } from "./errors.js";
import { envelopeOf, type Member, memberAt } from "./paths.js";
import type { ListRequest, Paging } from "./settings.js";
import { type Clue, cluesIn, type Total, totalFrom, truthOf } from "./signs.js";
import type { HttpAnswer } from "./transport.js";

export interface Page {
  answer: HttpAnswer;
  body: Json;
  /** The path to the rows. */
  items: string;
  rows: JsonObject[];
  envelope: Member[];
  clues: Clue[];
  total: Total | undefined;
}

const TOTAL_HEADER = "X-Total-Count";
const V1_TOTAL_PATH = "page.count";

function totalOf({ headers }: HttpAnswer, body: Json, { totalQuery, totalQueryIn }: Paging): Total | undefined {
  const inHeader = (name: string) => totalFrom(headers[name.toLowerCase()], `the ${name} header`);
  const inBody = (path: string) => totalFrom(memberAt(body, path), quote(path));
  if (totalQuery === false) return undefined;
  if (totalQuery !== undefined) return totalQueryIn === "header" ? inHeader(totalQuery) : inBody(totalQuery);
  return inBody(V1_TOTAL_PATH) ?? inHeader(TOTAL_HEADER);
}

/** Some APIs always send the member, and leave it blank: `{code: 0, message: ""}`. */
const isFilled = (error: Json | undefined) => (isJsonObject(error) ? Object.values(error).some(Boolean) : error);

export function reportsError(body: Json, hasRows: boolean): boolean {
  if (["errors.0", "error"].some((path) => isFilled(memberAt(body, path)))) return true;
  // Beside rows, these may be about the rows, as in a list of failed jobs.
  if (hasRows) return false;
  const status = memberAt(body, "status");
  if (typeof status === "string" && /^(error|fail(ed|ure)?)$/i.test(status)) return true;
  return ["success", "ok"].some((path) => truthOf(memberAt(body, path)) === false);
}

function refuseReportedErrors(body: Json, hasRows: boolean): void {
  if (!reportsError(body, hasRows)) return;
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

/** An answer as a page without rows. */
export function emptyPage(answer: HttpAnswer, body: Json, { response: { items }, pagination }: ListRequest): Page {
  const envelope = envelopeOf(body, items);
  const total = totalOf(answer, body, pagination);
  return { answer, body, items, rows: [], envelope, clues: cluesIn(answer, envelope, items), total };
}

/** `mayBePastEnd`: the API has already said that there is nothing here. */
export function readPage(answer: HttpAnswer, list: ListRequest, mayBePastEnd: boolean): Page {
  const body = answer.status === 204 ? null : jsonOf(answer);
  const page = emptyPage(answer, body, list);
  // Only the API's own word that there is nothing tells a missing list from an error.
  const mayBeEmpty = answer.status === 204 || page.total?.count === 0 || mayBePastEnd;
  const items = memberAt(body, page.items) ?? (mayBeEmpty ? [] : undefined);
  if (!/^errors?\b/.test(page.items)) refuseReportedErrors(body, Array.isArray(items) && items.length > 0);
  if (!Array.isArray(items)) return noRows(body, page.items);
  if (items.every(isJsonObject)) return { ...page, rows: items };
  const position = items.findIndex((item) => !isJsonObject(item)) + 1;
  throw badAnswer(`item ${position} of the list isn't an object, so it can't be a row. Check response.items.`);
}
