import { isUtf8 } from "node:buffer";
import { isJsonObject, type Json, parseJson } from "../../rows/json.js";
import { badAnswer, excerpt } from "./errors.js";
import type { HttpAnswer } from "./transport.js";

async function textOf({ body, headers }: HttpAnswer): Promise<string> {
  const charset = /charset="?([\w-]+)/i.exec(headers["content-type"] ?? "")?.[1] ?? "utf-8";
  // Servers often label UTF-8 as Latin-1, and real Latin-1 beyond ASCII is almost never valid UTF-8.
  if (isUtf8(body) && !/^utf-?16/i.test(charset)) return body.toString().replace(/^\ufeff/, "");
  const { default: iconv } = await import("iconv-lite");
  if (!/^utf-?8$/i.test(charset) && iconv.encodingExists(charset)) return iconv.decode(body, charset);
  throw badAnswer("the answer isn't valid UTF-8, and its Content-Type names no other known charset. Correct the API.");
}

/** The answer's JSON, with exact numbers. No message quotes the body, which may hold a token or rows. */
export async function jsonOf(answer: HttpAnswer): Promise<Json> {
  const text = await textOf(answer);
  try {
    return parseJson(text);
  } catch {
    const start = text.trimStart()[0];
    if (start === undefined) throw badAnswer("the answer is empty, where JSON was expected. Check the address.");
    if (start === "{" || start === "[") throw badAnswer("the answer's JSON is invalid or cut off. Check the API.");
    const title = /<title>([^<]+)</i.exec(text)?.[1];
    const kind = start === "<" ? `HTML or XML${title ? ` titled ${excerpt(title)}` : ""}` : "plain text";
    throw badAnswer(`the answer is ${kind}, not JSON. Check the address, and that it isn't a login or error page.`);
  }
}

function walk(value: Json | undefined, steps: string[]): Json | undefined {
  const [step, ...rest] = steps;
  if (step === undefined) return value;
  if (Array.isArray(value)) return /^-?\d+$/.test(step) ? walk(value.at(Number(step)), rest) : undefined;
  for (let length = 1; isJsonObject(value) && length <= steps.length; length++) {
    const name = steps.slice(0, length).join(".");
    const found = Object.hasOwn(value, name) ? walk(value[name], steps.slice(length)) : undefined;
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Follows a dotted path of names and list positions. A name may have dots of its own, as `@odata.nextLink` does. */
export function memberAt(value: Json, path: string): Json | undefined {
  const steps = path.replace(/^\$(\.|$)/, "");
  return walk(value, steps === "" ? [] : steps.split("."));
}

/** The members around the rows, by dotted path: where an API says how its paging stands. */
export function envelopeOf(value: Json, prefix = "", depth = 0): [path: string, value: Json][] {
  if (!isJsonObject(value) || depth > 3) return [];
  return Object.entries(value).flatMap(([name, member]) => [
    [prefix + name, member],
    ...envelopeOf(member, `${prefix}${name}.`, depth + 1),
  ]);
}

/** What an API says went wrong, in the usual places for that. */
export function complaintOf(body: Json): string | undefined {
  const paths = ["error_description", "error.message", "errors.0.message", "errors.0.detail", "errors.0", "error"];
  const found = [...paths, "message", "detail", "title"].map((path) => memberAt(body, path));
  return found.find((text): text is string => typeof text === "string" && text !== "");
}

/** ` ("invalid scope")`, or nothing. */
export async function reasonGiven(answer: HttpAnswer): Promise<string> {
  const isPlain = answer.headers["content-type"]?.startsWith("text/plain");
  const reason = await jsonOf(answer).then(complaintOf, () => (isPlain ? answer.body.toString() : undefined));
  return reason ? ` (${excerpt(reason)})` : "";
}

const LINK = /<([^<>]*)>((?:"(?:[^"\\]|\\.)*"|[^,"<])*)/g;
const LINK_PARAMETER = /;\s*([\w*-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;\s]*))/g;

/** The target of `rel="next"` in a Link header (RFC 8288). */
export function nextInLinkHeader({ headers }: HttpAnswer): string | undefined {
  for (const [, target, parameters = ""] of (headers.link ?? "").matchAll(LINK)) {
    const relation = [...parameters.matchAll(LINK_PARAMETER)].find(([, name]) => name?.toLowerCase() === "rel");
    if (/(^|[\s'])next($|[\s'])/i.test(relation?.[2] ?? relation?.[3] ?? "")) return target;
  }
  return undefined;
}
