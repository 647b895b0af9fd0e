// The entities that a document declares for itself. Nothing outside the file is ever opened.
import { figure, quote } from "../../base/index.js";
import { NOT_XML } from "./elements.js";

const MAX_CHARACTERS = 1_000_000;
const MAX_DEPTH = 20;
const PREDEFINED = new Map(Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" }));

/** Comments and quoted text are matched too, so that nothing inside them is taken for a declaration. */
const DECLARATION = /<!--.*?(?:-->|$)|<!ENTITY\s+([^\s%]+)\s+(?:"([^"]*)"|'([^']*)')?|"[^"]*"|'[^']*'/gs;

/** Gives each declared entity a function for its text. One that can't be used fails only when it is. */
export function entitiesIn(doctype: string, fail: (message: string) => never): Map<string, () => string> {
  const declared = new Map<string, string | undefined>();
  for (const [, name, double, single] of doctype.matchAll(DECLARATION)) {
    if (name && !declared.has(name) && !PREDEFINED.has(name)) declared.set(name, double ?? single);
  }
  const known = new Map(PREDEFINED);
  let kept = 0;

  function character(number: string): string {
    const code = Number(number.replace(/^x/, "0x"));
    const text = code <= 0x10ffff ? String.fromCodePoint(code) : "\0";
    return NOT_XML.test(text) ? fail(`&#${number}; isn't a character of XML. Remove it.`) : text;
  }

  function expand(name: string, depth: number): string {
    const done = known.get(name);
    if (done !== undefined) return done;
    const refuse = (fault: string) => fail(`the entity ${quote(name)} ${fault}. Write its text in its place.`);
    const written = declared.get(name) ?? refuse("isn't in the file itself, and no other file or address is read");
    if (depth > MAX_DEPTH) refuse(`refers to itself, or lies more than ${MAX_DEPTH} entities deep`);
    // References to characters are replaced once where it is declared, and again where it is used.
    const value = written.replace(/&#(x[\da-fA-F]+|\d+);/g, (_, number) => character(number));
    if (value.includes("<")) refuse("holds markup");
    const text = value.replace(/&(?:#(x[\da-fA-F]+|\d+)|([^\s&;]+));/g, (_, number, inner) => {
      const part = number ? character(number) : expand(inner, depth + 1);
      kept += part.length;
      return kept > MAX_CHARACTERS ? refuse(`takes the entities past ${figure(MAX_CHARACTERS)} characters`) : part;
    });
    known.set(name, text);
    return text;
  }

  return new Map([...declared.keys()].map((name) => [name, () => expand(name, 0)]));
}
