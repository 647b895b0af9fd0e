import { distance } from "fastest-levenshtein";
import { isJsonObject, type Json } from "../../rows/index.js";
import { excerpt } from "./errors.js";

/** A value in an answer, with its dotted path or its header's name. */
export type Member = [path: string, value: Json];

/** The name of an entry in a list of links, such as `[{rel: "next", href: …}]`. */
function relationOf(item: Json): string | undefined {
  const relation = isJsonObject(item) ? (item.rel ?? item.relation) : undefined;
  return typeof relation === "string" ? relation : undefined;
}

function walk(value: Json | undefined, steps: string[]): Json | undefined {
  const [step, ...rest] = steps;
  if (step === undefined) return value;
  if (Array.isArray(value)) {
    return walk(/^-?\d+$/.test(step) ? value.at(Number(step)) : value.find((item) => relationOf(item) === step), rest);
  }
  for (let length = 1; isJsonObject(value) && length <= steps.length; length++) {
    const name = steps.slice(0, length).join(".");
    const found = Object.hasOwn(value, name) ? walk(value[name], steps.slice(length)) : undefined;
    if (found !== undefined) return found;
  }
  return undefined;
}

const bare = (path: string) => path.replace(/^\$(\.|$)/, "");

/** Follows a dotted path of names and list positions. A name may have dots of its own, as `@odata.nextLink` does. */
export function memberAt(value: Json, path: string): Json | undefined {
  return walk(value, bare(path) === "" ? [] : bare(path).split("."));
}

const ENVELOPE_DEPTH = 4;

/** The members around the rows at `items`: where an API says how its paging stands. */
export function envelopeOf(body: Json, items = ""): Member[] {
  const rows = `${bare(items)}.`;
  function inside(value: Json, prefix: string, depth: number): Member[] {
    if (depth >= ENVELOPE_DEPTH || (Array.isArray(value) && rows === (prefix || "."))) return [];
    let members: Member[] = isJsonObject(value) ? Object.entries(value) : [];
    if (Array.isArray(value)) {
      const nameOf = (item: Json, index: number) => (rows.startsWith(prefix) && items ? `${index}` : relationOf(item));
      members = value.map((item, index): Member => [nameOf(item, index) ?? "", item]).filter(([name]) => name);
    }
    return members.flatMap(([name, member]) => {
      const path = prefix + name;
      return [[path, member], ...inside(member, `${path}.`, rows.startsWith(`${path}.`) ? 0 : depth + 1)];
    });
  }
  return inside(body, "", 0);
}

/** The members of the last row at `items`, which may hold a cursor. */
export function lastRowOf(body: Json, items: string): Member[] {
  const row = [bare(items), "-1"].filter(Boolean).join(".");
  return envelopeOf(memberAt(body, row) ?? null).map(([path, value]) => [`${row}.${path}`, value]);
}

/** A name without what differs between spellings of it. */
export function squashed(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\d]/gu, "");
}

/** The path that `path` is probably a slip for: one spelt almost alike, or the same name at another level. */
export function nearPath(path: string, members: Member[]): string | undefined {
  const wanted = squashed(path);
  const name = (text: string) => squashed(text.slice(text.lastIndexOf(".") + 1));
  const sorted = (text: string) => [...squashed(text)].sort().join("");
  const slips = ([other, value]: Member) => {
    const letters = distance(wanted, squashed(other));
    if (letters <= 1 || (letters === 2 && (wanted.length > 5 || sorted(path) === sorted(other)))) return letters;
    // Rows have all kinds of names, so theirs prove nothing about the envelope's.
    const isMoved = value && name(other) === name(path) && other.includes("-1.") === path.includes("-1.");
    return isMoved ? 3 : Number.POSITIVE_INFINITY;
  };
  const near = members.filter((member) => !bare(path).startsWith(`${member[0]}.`) && Number.isFinite(slips(member)));
  return near.sort((a, b) => slips(a) - slips(b))[0]?.[0];
}

/** ` Did you mean "meta.total"?`, or nothing. */
export function hintFor(path: string, members: Member[]): string {
  const near = nearPath(path, members);
  return near === undefined || near === bare(path) ? "" : ` Did you mean ${excerpt(near)}?`;
}
