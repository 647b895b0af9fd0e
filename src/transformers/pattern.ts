import type { RE2JS } from "re2js";
import { messageOf, quote } from "../base/index.js";
import { isAtom, patternTokens, WORD_CHARACTER } from "./pattern-syntax.js";
import { badValue, invalid } from "./stage.js";

/** One search is linear, but a pattern such as `a*b|a` reads the rest of a long value again for every match. */
const MOST_SECONDS_PER_VALUE = 10;

export interface Match {
  start: number;
  end: number;
  group(number: number): string | null;
}

/** Finds each match in time proportional to the text, whatever the pattern. */
export interface Pattern {
  groupCount: number;
  namedGroups: Record<string, number>;
  test(text: string): boolean;
  matches(text: string): Generator<Match, undefined>;
}

/** `offsets` maps the positions in `searched` that lie between characters of `text` to positions in `text`. */
function* search(
  engine: RE2JS,
  text: string,
  searched = text,
  offsets?: Map<number, number>,
): Generator<Match, undefined> {
  const matcher = engine.matcher(searched);
  const inText = (position: number) => (offsets ? (offsets.get(position) ?? -1) : position);
  const group = (number: number) =>
    matcher.start(number) < 0 ? null : text.slice(inText(matcher.start(number)), inText(matcher.end(number)));
  let lastEnd = -1;
  const deadline = performance.now() + MOST_SECONDS_PER_VALUE * 1000;
  while (matcher.find()) {
    if (performance.now() > deadline) {
      throw badValue(
        `finding every match in ${quote(text)} takes over ${MOST_SECONDS_PER_VALUE} seconds. Simplify the pattern, or shorten the value with strings.substring.`,
      );
    }
    const [start, end] = [inText(matcher.start()), inText(matcher.end())];
    // As in Rust, an empty match can't touch the match before it.
    if (start < 0 || end < 0 || end === lastEnd) continue;
    lastEnd = end;
    yield { start, end, group };
  }
}

// RE2's \b knows only ASCII letters. To give it the rest, each character is framed by ASCII of its own kind, and each
// atom of the pattern is made to match a whole frame. U+FFFF, which is no character, keeps the two aligned.
function framedAtom(token: string): string {
  return isAtom(token) ? `(?:(?s:.)\\x{ffff}${token}(?s:.))` : token;
}

function searchFramed(engine: RE2JS, text: string): Generator<Match, undefined> {
  const offsets = new Map([[0, 0]]);
  let framed = "";
  let offset = 0;
  for (const character of text) {
    const frame = WORD_CHARACTER.test(character) ? "a" : character === "\n" ? "\n" : " ";
    framed += `${frame}\uffff${character}${frame}`;
    offset += character.length;
    offsets.set(framed.length, offset);
  }
  return search(engine, text, framed, offsets);
}

export async function compilePattern(source: string, setting: string): Promise<Pattern> {
  const { RE2JS } = await import("re2js");
  const compile = (tokens: string[]) => {
    try {
      return RE2JS.compile(tokens.join(""));
    } catch (error) {
      const cause = messageOf(error).replace(/^error parsing regexp: |: `.*$/gs, "");
      throw invalid(
        `${setting} ${quote(source)} isn't a valid pattern: ${cause}. Put a backslash before punctuation that stands for itself; lookaround and backreferences aren't supported.`,
      );
    }
  };
  const tokens = patternTokens(source);
  const engine = compile(tokens);
  const framed = tokens.includes("\\b") || tokens.includes("\\B") ? compile(tokens.map(framedAtom)) : undefined;
  const matches = (text: string) =>
    framed && /\P{ASCII}/u.test(text) ? searchFramed(framed, text) : search(engine, text);
  return {
    groupCount: engine.groupCount(),
    namedGroups: engine.namedGroups(),
    test: (text) => (framed ? !matches(text).next().done : engine.test(text)),
    matches,
  };
}
